name: tutor
description: >-
  Knowledge tracing: which skills a student knows, their general ability, and the chance of a right
  answer. Its numbers only give the states their meanings: fit it to a log with the columns `user`,
  `skill`, `correct` (0 or 1) and, if there is one, `item`.
target: correct
approximate: true  # lets an event list several skills; with one at each event, it is exact

# A shrinkage of 1e9 holds a term as written. So on any log, knowing a skill adds 2 to the log-odds
# of a right answer, and the levels of ability stay in order; `fit` learns how common they are.
variables:
  skill: {role: input}
  item: {role: input}
  last_skill: {role: input, derive: {lag: 1, of: skill, over: user}}
  last_item: {role: input, derive: {lag: 1, of: item, over: user}}
  last_answer: {role: input, derive: {lag: 1, of: correct, over: user}}
  lately: {role: input, derive: {recent: correct, keep: 0.7, size: 2, over: user}}
  answered:
    role: input
    derive: {count: "*", over: user}
    bins: [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048]

  ability:
    role: profile
    states: [lowest, low, below average, average, above average, high, highest]
    lasts: user
    table: [0.03, 0.1, 0.22, 0.3, 0.22, 0.1, 0.03]

  known:
    role: profile
    states: [no, yes]
    lasts: user
    per: skill
    effects: [{previous: known}, ability, skill, [{previous: known}, skill]]
    coefficients:
      previous known: {no: {yes: -2}, yes: {yes: 4}}
      ability: [[0, -2.4], [0, -1.2], [0, -0.55], [0, 0], [0, 0.55], [0, 1.2], [0, 2.4]]
    shrinkage: {previous known: 1, ability: 1.0e+9, skill: 5, "previous known, skill": 5}

  correct:
    role: action
    states: [0, 1]
    effects:
      - known
      - ability
      - skill
      - item
      - last_answer
      - lately
      - answered
      - [last_skill, skill]
      - [last_skill, skill, last_answer]
      - [last_item, item, last_answer]
    coefficients:
      intercept: {1: -0.5}
      known: {yes: {1: 2}}
      ability: [[0, -2.4], [0, -1.2], [0, -0.55], [0, 0], [0, 0.55], [0, 1.2], [0, 2.4]]
    shrinkage:
      known: 1.0e+9
      ability: 1.0e+9
      skill: 3
      item: 3
      last_answer: 10
      lately: 50
      answered: 10
      last_skill, skill: 10
      last_skill, skill, last_answer: 20
      last_item, item, last_answer: 20
