"""The delta: a view minus a ledger, as pieces to send."""

from collections.abc import Container
from dataclasses import dataclass, field

from livectx.rules import pieces as words
from livectx.rules.items import PLAIN, Item, Items, Terms
from livectx.rules.moves import Copies, Path, Renames, find_renames, reordered_steps, shared_bodies
from livectx.rules.pieces import Piece, Quoter, render
from livectx.text.blocks import Block


@dataclass
class Change:
    """How one item differs. With no pieces, the session needs no telling."""

    key: str
    old: Item | None
    new: Item | None
    pieces: list[Piece] = field(default_factory=list)
    arrives_with: dict[str, Piece] = field(default_factory=dict)
    """For each block that the session lacks, the piece that brings it. That may be another item's."""
    leaves_with: dict[str, Piece] = field(default_factory=dict)
    wipe: Piece | None = None
    """The piece that withdraws all of the old version at once."""

    def held_after(self, sent: Container[Piece]) -> Item | None:
        """What the session holds of the item once it has been sent those pieces."""
        if self.wipe and self.wipe not in sent:
            return self.old
        missing = {block for block, piece in self.arrives_with.items() if piece not in sent}
        lingering = {block for block, piece in self.leaves_with.items() if piece not in sent}
        if self.new is None or not (missing or lingering):
            return self.new
        unsettled = missing | lingering
        blocks = [block for block in self.new.blocks if block.id not in unsettled]
        blocks += [block for block in (self.old.blocks if self.old else ()) if block.id in lingering]
        return self.new.with_blocks(blocks) if blocks or self.old else None

    def withdrawn_by(self, sent: Container[Piece]) -> Item | None:
        """The old text that those pieces withdraw."""
        if self.old is None:
            return None
        if self.wipe:
            return self.old if self.wipe in sent else None
        gone = {block for block, piece in self.leaves_with.items() if piece in sent}
        return self.old.with_blocks(b for b in self.old.blocks if b.id in gone) if gone else None


def delta(view: Items, ledger: Items) -> list[Change]:
    changes = [
        Change(key, old, new) for key, new in view.items() if (old := ledger.get(key)) is None or old.hash != new.hash
    ]
    changes += [Change(key, old, None) for key, old in ledger.items() if key not in view]
    if changes:
        differ = _Differ(view, ledger, [change.key for change in changes])
        for change in changes:
            differ.fill(change)
    return changes


class _Differ:
    def __init__(self, view: Items, ledger: Items, changed: list[str]) -> None:
        shared = shared_bodies(view, ledger, changed)
        self._held = Copies(shared, ledger.values())
        self._wanted = Copies(shared, view.values())
        self._sending = Copies(shared)
        self._sent_as: dict[tuple[str, str], Piece] = {}

    def fill(self, change: Change) -> None:
        old, new = change.old, change.new
        if old is None and new:
            self._add(change, new, list(new.blocks))
        elif old and (new is None or (not new.blocks and old.unknown)):
            self._remove(change, old)
        elif old and new and (old.unknown or old.terms != new.terms):
            self._replace(change, old, new)
        elif old and new:
            self._edit(change, old, new)
        for piece in change.pieces:
            if piece.block and piece.block.kind != "heading":
                self._sending.add(piece.item, piece.block)
                self._sent_as[change.key, piece.block.id] = piece

    def _remove(self, change: Change, old: Item) -> None:
        lost = [b for b in old.blocks if b.kind != "heading" and not self._lives_on(old, b)]
        only_headings = bool(old.blocks) and all(block.kind == "heading" for block in old.blocks)
        if old.announced and (lost or only_headings or old.unknown):
            line = words.file_withdrawn(old, self._kept_in(old))
            change.wipe = Piece(old, -1, withdrawal=line, blocks_withdrawn=max(1, len(lost)))
            change.pieces = [change.wipe]

    def _replace(self, change: Change, old: Item, new: Item) -> None:
        change.arrives_with = {block.id: Piece(new, at, block) for at, block in enumerate(new.blocks)}
        change.leaves_with = {}
        change.pieces = list(change.arrives_with.values())
        if old.announced:
            line = words.earlier_text_withdrawn(new, self._kept_in(old))
            change.wipe = Piece(new, -1, withdrawal=line, blocks_withdrawn=max(1, len(old.blocks)))
            change.pieces.insert(0, change.wipe)

    def _edit(self, change: Change, old: Item, new: Item) -> None:
        if not new.blocks:
            self._remove(change, old)
            return
        old_ids, new_ids = ({block.id for block in item.blocks} for item in (old, new))
        gone = [block for block in old.blocks if block.id not in new_ids]
        added = [block for block in new.blocks if block.id not in old_ids]
        renames = find_renames(old, new, gone, added)
        self._add(change, new, [block for block in added if block.id not in renames.known])
        self._reorder(change, old, new)
        if old.announced:
            self._withdraw(change, old, new, [b for b in gone if b.id not in renames.stayed], renames)
        if change.leaves_with and change.arrives_with:
            self._prefer_whole(change, old, new)

    def _add(self, change: Change, new: Item, blocks: list[Block]) -> None:
        positions = {block.id: at for at, block in enumerate(new.blocks)}
        moved_in, fresh, covering = set[Path](), [], _covering(new)
        for block in (block for block in blocks if block.kind != "heading"):
            if self._is_held(new, block, covering):
                moved_in.update(_sections(block))
            elif shared := self._sending.source_of(new, block, covering):
                change.arrives_with[block.id] = self._sent_as[shared[0], shared[1].id]
                moved_in.update(_sections(block))
            else:
                fresh.append(block)
        moved_in -= {section for block in fresh for section in _sections(block)} if moved_in else set()
        fresh += [block for block in blocks if block.kind == "heading" and block.path not in moved_in]
        for block in sorted(fresh, key=lambda block: positions[block.id]):
            change.arrives_with[block.id] = Piece(new, positions[block.id], block)
            change.pieces.append(change.arrives_with[block.id])

    def _reorder(self, change: Change, old: Item, new: Item) -> None:
        positions = {block.id: at for at, block in enumerate(new.blocks)}
        own = {piece.block.id for piece in change.pieces if piece.block}
        for steps in reordered_steps(old, new):
            last = steps[-1]
            notice = Piece(new, positions[last.id] + 0.1, None, words.order_withdrawn(), last.headings)
            change.pieces.append(notice)
            for step in steps:
                change.leaves_with[step.id] = notice
                if step.id not in own:
                    change.arrives_with[step.id] = Piece(new, positions[step.id], step)
                    change.pieces.append(change.arrives_with[step.id])

    def _withdraw(self, change: Change, old: Item, new: Item, gone: list[Block], renames: Renames) -> None:
        if not gone:
            return
        quoter = Quoter(new.blocks)
        bodies = {block.body for block in new.blocks}
        section_ends = {block.headings: at for at, block in enumerate(new.blocks)}
        # A heading needs no line of its own when the text under it is accounted for.
        covered = {section for block in gone if block.kind != "heading" for section in _sections(block)}
        for block in gone:
            successor = renames.successors.get(block.place, "")
            heading = block.kind == "heading"
            if block.part > 1 or (block.path in covered and not successor if heading else self._lives_on(old, block)):
                continue
            line = words.block_withdrawn(
                quoter.quote(block),
                under=block.leads[-1] if block.leads and block.body in bodies else "",
                successor=successor,
                kept_in=self._wanted.anywhere(old, block),
            )
            above = block.headings[:-1] if heading else block.headings
            piece = Piece(new, section_ends.get(above, len(new.blocks)) + 0.5, None, line, above)
            change.leaves_with[block.id] = piece
            change.pieces.append(piece)

    def _prefer_whole(self, change: Change, old: Item, new: Item) -> None:
        length = len(render(change.pieces))
        if sum(len(block.text) for block in new.blocks) < length:
            whole = Change(change.key, old, new)
            self._replace(whole, old, new)
            if len(render(whole.pieces)) < length:
                self._replace(change, old, new)

    def _is_held(self, item: Item, block: Block, covering: list[Terms]) -> bool:
        if not self._held.source_of(item, block, covering):
            return False
        # A copy with a wider scope stands in for this one only while it stays.
        return bool(self._held.source_of(item, block, [item.terms]) or self._wanted.source_of(item, block, covering))

    def _lives_on(self, item: Item, block: Block) -> bool:
        return self._wanted.heir_of(item, block, _covering(item)) is not None

    def _kept_in(self, old: Item) -> list[str]:
        return list(dict.fromkeys(filter(None, (self._wanted.anywhere(old, block) for block in old.blocks))))


def _covering(item: Item) -> list[Terms]:
    """The terms that say at least as much as the item's."""
    return [item.terms, ("", True), *(() if item.absolute else (PLAIN,))]


def _sections(block: Block) -> list[Path]:
    return [block.path[:depth] for depth in range(1, len(block.headings) + 1)]
