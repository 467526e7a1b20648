"""Fit `tutor` to a simulated class, and choose a new student's exercises as she answers them."""

import numpy as np
import pandas as pd

import usermodel as um

SKILLS = ["fractions", "decimals", "ratios"]
EASE = {"easy": 1.2, "middling": 0.0, "hard": -1.2}  # in log-odds
EXERCISES = [{"skill": skill, "item": f"{level} {skill}"} for skill in SKILLS for level in EASE]
MASTERED = 0.95  # the belief in `known` at which a skill is put aside
STRETCH = 0.7  # the chance of a right answer that an exercise should have


class Student:
    """A simulated student, who may learn a skill each time that they practise it."""

    def __init__(self, random, known):
        self.random, self.known, self.ability = random, set(known), random.normal(0, 0.5)

    def answer(self, skill, item):
        odds = self.ability + EASE[item.split()[0]] + (2.5 if skill in self.known else -1)
        if self.random.random() < 0.12:
            self.known.add(skill)
        return int(self.random.logistic() < odds)


def simulated_class(random, students=150, answers=30):
    rows = []
    for user in range(students):
        student = Student(random, [skill for skill in SKILLS if random.random() < 0.3])
        for exercise in random.choice(EXERCISES, answers):
            rows.append({"user": user, **exercise, "correct": student.answer(**exercise)})
    return pd.DataFrame(rows)


def next_exercise(tracker, user):
    """One that stretches the student, in a skill not yet mastered; or None if there is none."""
    known = tracker.belief(user).per("known")
    mastered = {skill for skill, belief in known.items() if belief["yes"] >= MASTERED}

    def misfit(exercise):
        return abs(tracker.predict(user, "correct", given=exercise)["1"] - STRETCH)

    wanted = [exercise for exercise in EXERCISES if exercise["skill"] not in mastered]
    return min(wanted, key=misfit, default=None)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    tracker = um.Tracker(um.fit(um.load("tutor"), simulated_class(random)))

    ann = Student(random, known=["decimals"])
    while exercise := next_exercise(tracker, "ann"):
        correct = ann.answer(**exercise)
        known = tracker.observe("ann", exercise | {"correct": correct})["known"]["yes"]
        print(f"{exercise['item']:<20} {'right' if correct else 'wrong'}, known {known:.2f}")
    print("Ann has mastered", ", ".join(sorted(tracker.belief("ann").per("known"))))
