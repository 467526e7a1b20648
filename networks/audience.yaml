format: 1
name: audience
description: >-
  The arousal of an audience, from what is heard and seen in each window of a few seconds.
  How arousal evolves is the same at every show; how it shows is not. The numbers are illustrative.
variables:
  show:
    role: context
    states: [concert, circus, match]
    table: {"*": 1}
    lasts: session
  arousal:
    role: affect
    states: [low, medium, high]
    table: [0.6, 0.3, 0.1]
    lasts: session
    previous: [arousal]
    transition:
      low: [0.9, 0.08, 0.02]
      medium: [0.1, 0.8, 0.1]
      high: [0.03, 0.17, 0.8]
  # Rows are for low, medium and high arousal.
  laughter:
    role: cue
    states: [no, yes]
    parents: [show, arousal]
    table:
      concert: [[0.97, 0.03], [0.96, 0.04], [0.95, 0.05]]
      circus: [[0.9, 0.1], [0.55, 0.45], [0.3, 0.7]]
      match: [[0.97, 0.03], [0.95, 0.05], [0.95, 0.05]]
  applause:
    role: cue
    states: [no, yes]
    parents: [show, arousal]
    table:
      concert: [[0.95, 0.05], [0.65, 0.35], [0.15, 0.85]]
      circus: [[0.9, 0.1], [0.65, 0.35], [0.35, 0.65]]
      match: [[0.9, 0.1], [0.65, 0.35], [0.4, 0.6]]
  whistling:  # excitement at a match, and nothing at a concert
    role: cue
    states: [no, yes]
    parents: [show, arousal]
    table:
      concert: {"*": [0.85, 0.15]}
      circus: [[0.99, 0.01], [0.97, 0.03], [0.9, 0.1]]
      match: [[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]]
  silence:  # boredom at a match, but held breath at a circus
    role: cue
    states: [no, yes]
    parents: [show, arousal]
    table:
      concert: [[0.4, 0.6], [0.7, 0.3], [0.95, 0.05]]
      circus: [[0.65, 0.35], [0.85, 0.15], [0.7, 0.3]]
      match: [[0.6, 0.4], [0.93, 0.07], [0.99, 0.01]]
  motion:
    role: cue
    states: [still, some, much]
    parents: [show, arousal]
    table:
      concert: [[0.6, 0.35, 0.05], [0.25, 0.55, 0.2], [0.1, 0.3, 0.6]]
      circus: [[0.6, 0.35, 0.05], [0.5, 0.4, 0.1], [0.4, 0.35, 0.25]]
      match: [[0.5, 0.45, 0.05], [0.15, 0.55, 0.3], [0.02, 0.18, 0.8]]
