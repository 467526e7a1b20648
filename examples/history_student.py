"""A history student, at work on the English monarchy, looks for duels of mounted knights."""

import numpy as np

import usermodel as um
from usermodel.retrieval import Collection, GuidedSearch

SUBJECTS = ["joust tournament", "horse meadow", "castle", "beach", "bus", "fruit"]

if __name__ == "__main__":
    random, kinds = np.random.default_rng(0), np.arange(300) % len(SUBJECTS)
    features = random.normal(size=(len(SUBJECTS), 16))[kinds] + random.normal(0, 0.5, (300, 16))
    pictures = Collection(features, [SUBJECTS[kind] for kind in kinds])  # simulated
    tracker = um.Tracker(um.load("image_search"))

    search = GuidedSearch(pictures, tracker, "student", "my history teacher at the university")
    search.say("a thesis about the King of England in the 19th century")
    search.say("a fight or a duel, with a knight")
    for name in ("profile", "context", "goal"):
        print(f"{name}: {search.belief.best(name)}")
    print("query:", *search.query[-4:])
    print(f"shown {search.presentation}:", [pictures.tags.texts[n] for n in search.display(4)])
    print("next time:", GuidedSearch(pictures, tracker, "student").belief.best("profile"))
