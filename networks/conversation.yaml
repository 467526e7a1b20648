format: 1
name: conversation
description: >-
  A goal that changes within a conversation, told from the kind of each turn and
  its words. It has no numbers: fit it to a log with the columns goal, action and text.
variables:
  action:
    role: action
  goal:
    role: goal
    lasts: session
    parents: [action]
    previous: [goal]
  text:
    role: cue
    kind: words
    parents: [goal]
