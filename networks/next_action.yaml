name: next_action
description: >-
  The next action, from the earlier ones, for up to some hundreds of actions. It has no numbers:
  fit it to a log with a column `action`, and `user`, `session` and `time` if there are any.
target: action

variables:
  last: {role: input, derive: {lag: 1, of: action}, missing: (start)}
  second_last: {role: input, derive: {lag: 2, of: action}, missing: (start)}
  third_last: {role: input, derive: {lag: 3, of: action}, missing: (start)}
  fourth_last: {role: input, derive: {lag: 4, of: action}, missing: (start)}
  lately: {role: input, derive: {recent: action, keep: 0.7, size: 8, cap: 1}}
  so_far: {role: input, derive: {recent: action, size: 16, cap: 1}}
  habits: {role: input, derive: {recent: action, keep: 0.98, size: 16, cap: 1, over: user}}
  position: {role: input, derive: {count: "*"}, bins: [1, 2, 3, 5, 7, 11, 15, 22, 31, 45, 63]}

  action:
    role: action
    effects:
      - last
      - second_last
      - third_last
      - [last, second_last]
      - [last, second_last, third_last]
      - [last, second_last, third_last, fourth_last]
      - lately
      - so_far
      - [last, so_far]
      - [second_last, so_far]
      - habits
      - position
      - {same: lately}
