format: 1
name: dialogue
description: >-
  One goal a conversation, told from the person's words. It has no numbers:
  fit it to a log with the columns goal and text.
variables:
  goal:
    role: goal
    lasts: session
  text:
    role: cue
    kind: words
    parents: [goal]
