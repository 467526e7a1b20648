"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, YELLOW = COLOURS
GREY = "#999999"
BY_ROLE = {
    "goal": ORANGE,
    "profile": GREEN,
    "context": SKY,
    "affect": PINK,
    "action": YELLOW,
    "cue": "#DDDDDD",
    "input": "#FFFFFF",
}
