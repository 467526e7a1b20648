format: 1
name: driver
description: >-
  A driver's stress, with the road, their skill and their fatigue as context. One event is a
  window of about ten seconds. The numbers are illustrative, and no basis for a safety system.
session_gap: 15m
variables:
  skill:
    role: context
    states: [learner, practised]
    table: [0.2, 0.8]
    lasts: user
  road:
    role: context
    states: [parked, highway, city]
    table: [0.2, 0.35, 0.45]
    lasts: session
    keep: 0.97
  fatigue:
    role: context
    states: [fresh, tired]
    table: [0.85, 0.15]
    lasts: session
    previous: [fatigue]
    transition: {fresh: [0.998, 0.002], tired: [0.001, 0.999]}
  stress:
    role: affect
    states: [calm, stressed]
    parents: [road, skill]
    table:
      parked: {"*": [0.95, 0.05]}
      highway: {learner: [0.5, 0.5], practised: [0.85, 0.15]}
      city: {learner: [0.3, 0.7], practised: [0.65, 0.35]}
    lasts: session
    keep: 0.9
  speed:  # km/h
    role: cue
    bins: [3, 70]
    states: [stopped, slow, fast]
    parents: [road]
    table: {parked: [0.97, 0.025, 0.005], highway: [0.02, 0.13, 0.85], city: [0.25, 0.72, 0.03]}
  pulse:  # beats a minute, ranked against the driver's own as those come in
    role: cue
    bins: [70, 85]
    calibrate: user
    states: [low, middling, high]
    parents: [stress, fatigue]
    weight: 0.6
    table:
      calm: {fresh: [0.42, 0.38, 0.2], tired: [0.55, 0.33, 0.12]}
      stressed: {fresh: [0.1, 0.27, 0.63], tired: [0.18, 0.32, 0.5]}
  steering:
    role: cue
    states: [smooth, jerky, drifting]
    parents: [stress, fatigue, skill]
    table:
      calm:
        fresh: {learner: [0.75, 0.2, 0.05], practised: [0.92, 0.06, 0.02]}
        tired: {"*": [0.55, 0.12, 0.33]}
      stressed:
        fresh: {learner: [0.35, 0.6, 0.05], practised: [0.62, 0.35, 0.03]}
        tired: {"*": [0.35, 0.4, 0.25]}
  blinks:  # long blinks in the window
    role: cue
    kind: poisson
    parents: [fatigue]
    table: {fresh: {rate: 0.1}, tired: {rate: 0.7}}
decisions:
  notifications:
    parents: [stress, fatigue]
    options:
      deliver: {utility: {calm: {fresh: 1, tired: 0}, stressed: {"*": -3}}}
      hold: {utility: {"*": {"*": 0}}}
      suggest a break: {utility: {"*": {fresh: -2, tired: 2}}}
