"""Change sets: recordings, whose changes land at once and can be undone, and drafts, whose changes wait for a commit.

A set is a log of events, and some contents by their hash beside each space that it has touched.

- `journal` reads and extends the log, `model` says what its events add up to, and `stored` joins the two.
- `layers` gives a space the parts through which it is seen in a set. A draft's files are a `DraftVolume`.
- Commit, undo and redo are all one job. `reconciling` compares what the set wants with what is there, and merges.
  `ordering` turns the result into steps. `landing` writes the plan to the log, hands the steps to `apply`, and then
  logs that they are done. A plan that is not followed by that is rolled back by whoever finds it.
- `open_set` has the rules of the states, and `change_set` the public class.
"""
