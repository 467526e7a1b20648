format: 1
name: assistant
description: >-
  A text editor's helper: what is this person trying to do, how well do they know
  the editor, and are they stuck? The numbers are illustrative; fit them to your own log.
session_gap: 30m
variables:
  expertise:
    role: profile
    states: [novice, expert]
    table: [0.6, 0.4]
    lasts: user
  place:
    role: context
    states: [desk, travelling]
    table: [0.8, 0.2]
    lasts: user
    half_life: 2h
  goal:
    role: goal
    states: [write, format, print]
    parents: [place]
    table:
      desk: [0.55, 0.25, 0.2]
      travelling: [0.85, 0.13, 0.02]
    lasts: session
    keep: 0.9
  mood:
    role: affect
    states: [calm, stuck]
    parents: [expertise]
    table:
      novice: [0.75, 0.25]
      expert: [0.95, 0.05]
    lasts: session
    keep: 0.9
    half_life: 10m
  action:
    role: action
    states: [type, style, preview, menu, shortcut, undo, help, other]
    otherwise: other
    parents: [goal, mood, expertise]
    table:  #    type  style preview menu shortcut undo  help  other
      write:
        calm:
          novice: [0.78, 0.03, 0.01, 0.07, 0.02, 0.04, 0.01, 0.04]
          expert: [0.74, 0.02, 0.01, 0.01, 0.15, 0.03, 0.01, 0.03]
        stuck:
          novice: [0.30, 0.03, 0.01, 0.28, 0.01, 0.25, 0.08, 0.04]
          expert: [0.35, 0.02, 0.01, 0.12, 0.15, 0.28, 0.03, 0.04]
      format:
        calm:
          novice: [0.10, 0.55, 0.04, 0.18, 0.02, 0.06, 0.01, 0.04]
          expert: [0.10, 0.50, 0.04, 0.03, 0.25, 0.04, 0.01, 0.03]
        stuck:
          novice: [0.04, 0.25, 0.02, 0.32, 0.01, 0.24, 0.08, 0.04]
          expert: [0.04, 0.30, 0.02, 0.16, 0.15, 0.26, 0.03, 0.04]
      print:
        calm:
          novice: [0.04, 0.06, 0.55, 0.26, 0.02, 0.02, 0.01, 0.04]
          expert: [0.04, 0.05, 0.55, 0.05, 0.25, 0.02, 0.01, 0.03]
        stuck:
          novice: [0.02, 0.05, 0.30, 0.42, 0.01, 0.06, 0.10, 0.04]
          expert: [0.02, 0.05, 0.40, 0.25, 0.14, 0.06, 0.04, 0.04]
  dwell:  # seconds of hesitation before the action
    role: cue
    kind: lognormal
    parents: [mood, expertise]
    table:
      calm: {novice: {mean: 1.4, sd: 0.5}, expert: {mean: 1.0, sd: 0.35}}
      stuck: {novice: {mean: 2.2, sd: 0.6}, expert: {mean: 1.8, sd: 0.6}}
  power:
    role: cue
    states: [mains, battery]
    parents: [place]
    table:
      desk: [0.9, 0.1]
      travelling: [0.2, 0.8]
  query:  # what was typed into the help box, as likelihood ratios of keywords
    role: cue
    kind: words
    parents: [goal]
    table:
      write: {spelling: 10, paste: 5, word count: 10}
      format: {font: 15, bold: 15, heading: 10, margin: 6}
      print: {print: 20, printer: 20, paper: 10, pdf: 8, margin: 4}
decisions:
  help:  # worth offering to someone who is stuck; an annoyance otherwise, most of all to an expert
    parents: [mood, expertise]
    options:
      wait: {utility: {"*": {"*": 0}}}
      offer:
        utility:
          calm: {novice: -2, expert: -4}
          stuck: {novice: 3, expert: 1}
  toolbar:  # costs are widths, for belief.decide("toolbar", budget=...)
    parents: [goal]
    options:
      spelling: {utility: {write: 3, "*": 0.2}, cost: 1}
      word count: {utility: {write: 2, "*": 0.1}, cost: 1}
      styles: {utility: {format: 5, "*": 0.5}, cost: 3}
      margins: {utility: {format: 2, print: 2, write: 0}, cost: 2}
      printer: {utility: {print: 6, "*": 0.1}, cost: 2}
