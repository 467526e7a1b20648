format: 1
name: image_search
description: >-
  Who is looking for pictures, for what, and of what, from their words and picks. The states and
  numbers are illustrative: copy the file and write your own.
variables:
  profile:
    role: profile
    states: [history student, designer, anyone]
    table: [0.1, 0.2, 0.7]
    lasts: user
  context:
    role: context
    states: [thesis on the English monarchy, brochure, leisure]
    parents: [profile]
    table:
      history student: [0.5, 0.05, 0.45]
      designer: [0.02, 0.68, 0.3]
      anyone: [0.02, 0.13, 0.85]
    lasts: session
  goal:
    role: goal
    states: [duels of mounted knights, animals, landscapes, buildings, people, food, vehicles, other]
    parents: [context]
    table:
      thesis on the English monarchy: [0.4, 0.02, 0.03, 0.2, 0.25, 0.01, 0.01, 0.08]
      brochure: [0.01, 0.09, 0.25, 0.15, 0.2, 0.15, 0.05, 0.1]
      leisure: [0.01, 0.2, 0.15, 0.1, 0.15, 0.1, 0.09, 0.2]
    lasts: session
    keep: 0.95
  about_profile:
    role: cue
    kind: words
    column: words
    parents: [profile]
    table:
      history student: {history: 10, university: 5, teacher: 4, thesis: 3}
      designer: {client: 10, layout: 10, logo: 10, palette: 10}
      anyone: {holiday: 2}
  about_context:
    role: cue
    kind: words
    column: words
    parents: [context]
    table:
      thesis on the English monarchy: {thesis: 10, king: 6, england: 4, century: 4, monarchy: 20}
      brochure: {brochure: 20, poster: 10, banner: 10, client: 4}
      leisure: {wallpaper: 10, holiday: 5}
  about_goal:  # also what a goal adds to the query
    role: cue
    kind: words
    column: words
    parents: [goal]
    table:
      duels of mounted knights: {knight: 30, duel: 30, joust: 30, tournament: 10, fight: 8, horse: 5}
      animals: {animal: 30, wildlife: 30, horse: 12, elephant: 20, cat: 20, dog: 20, bird: 20}
      landscapes: {landscape: 30, scenery: 30, mountain: 20, beach: 20, forest: 20, sea: 15}
      buildings: {building: 30, architecture: 30, castle: 20, monument: 20, church: 20}
      people: {people: 30, portrait: 30, person: 20, crowd: 20, face: 15}
      food: {food: 30, meal: 30, dish: 20, fruit: 20, coffee: 15}
      vehicles: {vehicle: 30, transport: 20, car: 20, bus: 20, motorcycle: 20, rocket: 10}
      other: {pattern: 5}
  picked:  # the tags of a picked image, which is only the nearest of those shown
    role: cue
    kind: words
    parents: [goal]
    weight: 0.3
    table:
      duels of mounted knights: {knight: 30, duel: 30, joust: 30, tournament: 10, fight: 8, horse: 5}
      animals: {animal: 30, wildlife: 30, horse: 12, elephant: 20, cat: 20, dog: 20, bird: 20}
      landscapes: {landscape: 30, scenery: 30, mountain: 20, beach: 20, forest: 20, sea: 15}
      buildings: {building: 30, architecture: 30, castle: 20, monument: 20, church: 20}
      people: {people: 30, portrait: 30, person: 20, crowd: 20, face: 15}
      food: {food: 30, meal: 30, dish: 20, fruit: 20, coffee: 15}
      vehicles: {vehicle: 30, transport: 20, car: 20, bus: 20, motorcycle: 20, rocket: 10}
      other: {pattern: 5}
  action:
    role: action
    states: [say, pick, pass, accept]
    parents: [profile]
    table:
      history student: [0.3, 0.45, 0.15, 0.1]
      designer: [0.12, 0.48, 0.3, 0.1]
      anyone: [0.15, 0.55, 0.2, 0.1]
decisions:
  presentation:
    parents: [context]
    options:
      with captions: {utility: [3, 0, 0.5]}
      large previews: {utility: [1, 3, 1]}
      thumbnails: {utility: [0, 1, 2]}
