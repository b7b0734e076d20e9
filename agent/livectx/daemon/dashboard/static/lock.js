// When a list changes, a click that was meant for one entry could land on another. So its buttons are off for a moment.

import { reload } from "./route.js";

const LOCK_MS = 700;

export class ListLock {
  #shown;
  #timer;

  get isOn() {
    return Boolean(this.#timer);
  }

  /** Call it before each drawing of the list, with what identifies its entries. */
  noteList(ids) {
    const listed = JSON.stringify(ids);
    if (this.#shown && this.#shown !== listed) {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => {
        this.#timer = null;
        reload();
      }, LOCK_MS);
    }
    this.#shown = listed;
  }
}
