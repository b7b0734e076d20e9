// Spelling out the characters that a model reads and a person does not see. Which those are is decided in
// `text/hidden.py`, and a test compares the two.

const TAGS = String.raw`\u{e0000}-\u{e007f}`;
const WITHOUT_WIDTH = String.raw`\u00ad\u034f\u061c\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f\u3164\ufe00-\ufe0f\ufeff\u{e0100}-\u{e01ef}`;
const EMBEDDINGS = String.raw`\u202a-\u202c\u2066-\u2069`;
const asTags = (name) => String.fromCodePoint(...[...name].map((letter) => 0xe0000 + letter.codePointAt(0)));
const FLAGS = ["gbeng", "gbsct", "gbwls"].map(asTags).join("|");
const SUSPECT = new RegExp(
  String.raw`(\u{1f3f4}(?:${FLAGS})\u{e007f})|[${TAGS}]+|[\u202d\u202e]|[${WITHOUT_WIDTH}${EMBEDDINGS}]{3,}|([${EMBEDDINGS}])`,
  "gu",
);
const RIGHT_TO_LEFT_LETTER = /[\u05d0-\u05f2\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
// A browser draws nothing for most of these.
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

export function visible(text) {
  return text.split("\n").map(visibleLine).join("\n").replace(CONTROLS, escape);
}

function visibleLine(line) {
  const isRightToLeft = RIGHT_TO_LEFT_LETTER.test(line);
  return line.replace(SUSPECT, (found, flag, embedding) =>
    flag || (embedding && isRightToLeft) ? found : [...found].map(escape).join(""),
  );
}

/** As the commands write it. */
function escape(character) {
  const code = character.codePointAt(0);
  const [letter, digits] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${letter}${code.toString(16).padStart(digits, "0")}`;
}
