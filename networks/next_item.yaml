name: next_item
description: >-
  The next item of a catalogue, from the earlier ones. It has no numbers: fit it to a log with the
  item in a column `action`, and `user`, `session` and `time` if there are any.
target: action

variables:
  last: {role: input, derive: {lag: 1, of: action}}
  second_last: {role: input, derive: {lag: 2, of: action}}
  lately: {role: input, derive: {recent: action, keep: 0.5, size: 5}}
  earlier: {role: input, derive: {recent: last, keep: 0.8, size: 20}}
  position: {role: input, derive: {count: "*"}, bins: [2, 3, 6]}
  came_back: {role: input, derive: {repeats: action}, bins: [1], states: ["no", "yes"]}

  action:
    role: action
    mixture:
      - {same: last}
      - {same: second_last}
      - {same: earlier}
      - last
      - {near: lately}
      - {two_steps: lately}
    gates: [position, came_back]
