"""Clicks on cells, and the buttons that correct their links."""

from collections.abc import Sequence

from magicgui.widgets import Container, PushButton

from napari_meanshift.core.errors import InputError
from napari_meanshift.lineages.editing import TrackEditor
from napari_meanshift.widgets.images.clicks import Clicks
from napari_meanshift.widgets.parts.layout import row
from napari_meanshift.widgets.parts.panel import Panel
from napari_meanshift.widgets.tracking.focus import Focus


class LinkTools(Container):
    """A click selects a cell, unless Join or Divide is waiting for one."""

    def __init__(self, panel: Panel, focus: Focus) -> None:
        self._panel, self._focus = panel, focus
        self.cut_button = panel.button(
            "Cut", "Remove the link between the selected cell and the frame before.", self.cut
        )
        self.join_button = panel.button(
            "Join",
            "Then click the same cell in another frame. Links that are in the way are removed.",
            lambda: self._arm(self.join_button),
        )
        self.divide_button = panel.button(
            "Divide",
            "Then click two more cells. The earliest of the three is the others' mother.",
            lambda: self._arm(self.divide_button),
        )
        self.delete_button = panel.button(
            "Delete", "Remove the selected cell's whole track, and its labels.", self.delete
        )
        self.undo_button = panel.button(
            "Undo", "Take the latest correction back.", lambda: self._travel(is_back=True)
        )
        self.redo_button = panel.button(
            "Redo", "Make the correction that was undone again.", lambda: self._travel(False)
        )
        edits = (self.cut_button, self.join_button, self.divide_button, self.delete_button)
        super().__init__(widgets=[row(*edits, self.undo_button, self.redo_button)], labels=False)
        self.margins = (0, 0, 0, 0)
        self._armed: PushButton | None = None
        self._picked: list[int] = []
        for button in (self.join_button, self.divide_button):
            button.native.setCheckable(True)
        self._clicks = Clicks(panel, self._clicked)
        focus.switched.connect(lambda: self._clicks.listen(focus.movie is not None))
        focus.changed.connect(self._disarm)

    def cut(self) -> None:
        cell, movie = self._focus.needed_cell(), self._focus.needed_movie()
        self._focus.correct(lambda editor: editor.cut(cell))
        track, frame = movie.pedigree.track[cell], movie.frame_number(cell)
        self._panel.status.say(f"Cut: track {track} now begins in frame {frame}.")

    def delete(self) -> None:
        cell = self._focus.needed_cell()
        track = self._focus.needed_movie().pedigree.track[cell]
        self._focus.correct(lambda editor: editor.delete(cell))
        self._panel.status.say(f"Deleted track {track}.")

    def _travel(self, is_back: bool) -> None:
        self._focus.correct(TrackEditor.undo if is_back else TrackEditor.redo)
        self._panel.status.say("Undone." if is_back else "Redone.")

    def _arm(self, button: PushButton) -> None:
        was_armed = self._armed is button
        self._disarm()
        if not was_armed:
            self._picked, self._armed = [self._focus.needed_cell()], button
            button.native.setChecked(True)
            wanted = "the same cell" if button is self.join_button else "its daughters"
            self._panel.status.say(
                f"Move to another frame and click {wanted}, or press {button.text} again to stop."
            )

    def _disarm(self) -> None:
        if self._armed is not None:
            self._panel.status.say("")
        self._armed, self._picked = None, []
        for button in (self.join_button, self.divide_button):
            button.native.setChecked(False)

    def _clicked(self, position: Sequence[float]) -> None:
        movie = self._focus.needed_movie()
        cell = movie.cell_under(self._panel.viewer, position)
        if self._armed is None or self._panel.runner.busy:
            self._focus.select(cell)
            return
        if cell is None or cell in self._picked:
            raise InputError(f"Click another tracked cell, or press {self._armed.text} to stop.")
        self._picked = picked = [*self._picked, cell]
        if self._armed is self.divide_button and len(picked) < 3:
            self._panel.status.say(f"Picked track {movie.pedigree.track[cell]}: click one more.")
            return
        self._disarm()
        self._focus.correct(lambda editor: (editor.divide if picked[2:] else editor.join)(*picked))
        cell, pedigree = self._focus.needed_cell(), movie.pedigree
        track, frame = pedigree.track[cell], movie.frame_number(cell)
        if picked[2:]:
            daughters = " and ".join(map(str, sorted(pedigree.track[pedigree.following(cell)])))
            self._panel.status.say(f"Track {track} divides into {daughters} after frame {frame}.")
        else:
            self._panel.status.say(f"Joined: track {track} goes on in frame {frame}.")
