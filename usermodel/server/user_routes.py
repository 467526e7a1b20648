"""The tracker's calls about one user."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from usermodel.argument_types import AdaptationMethod
from usermodel.errors import LogError
from usermodel.server.bodies import check_batch
from usermodel.server.replies import At, Name, Served, Session, User, reply
from usermodel.server.service import Service, answer

router = APIRouter(prefix="/v1/users/{user}")
Row = Annotated[dict[str, Any], Body()]
Names = Annotated[list[str] | None, Query(description="Repeat it for more.")]


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Question(_Arguments):
    variable: str | None = None
    steps: int = Field(1, le=100)
    at: str | None = None
    session: str | None = None
    top: int | None = None


class QuestionWithInputs(Question):
    given: dict[str, Any] | None = None


class Renaming(_Arguments):
    new: str


class Correction(_Arguments):
    label: str
    variable: str | None = None


class Adapting(_Arguments):
    events: list[dict[str, Any]] | None = None
    method: AdaptationMethod = "auto"
    seed: int = 0


async def _answered(service: Service, user: str, call: Any, *given: Any, **named: Any) -> Response:
    def work() -> dict[str, Any]:
        belief = call(user, *given, **named)
        return answer(service.tracker.account(user), belief)

    return await reply(service, work)


@router.get("")
async def belief(service: Served, user: User, at: At = None, session: Session = None) -> Response:
    """What is believed of a user, and each decision. An unknown user has the prior."""
    return await _answered(service, user, service.tracker.belief, at=at, session=session)


@router.delete("")
async def forget(service: Served, user: User) -> Response:
    """Erase a user."""
    await service.run(service.tracker.forget, user)
    return await reply(service, lambda: {"forgotten": user})


@router.get("/predict")
async def predict(service: Served, user: User, asked: Annotated[Question, Query()]) -> Response:
    """A variable at a coming event; by default the next action."""
    return await reply(service, lambda: service.tracker.predict(user, **dict(asked)))


@router.post("/predict")
async def predict_given(service: Served, user: User, asked: QuestionWithInputs) -> Response:
    """The same, with the inputs of that event."""
    return await predict(service, user, asked)


@router.get("/decide/{decision}")
async def decide(
    service: Served,
    user: User,
    decision: Name,
    budget: float | None = None,
    at: At = None,
    session: Session = None,
) -> Response:
    """The best option, or the best set within a budget, with every option's expected utility."""

    def work() -> dict[str, Any]:
        believed = service.tracker.belief(user, at=at, session=session)
        if budget is not None:
            return believed.decide(decision, budget)._asdict()
        best = believed.decide(decision)
        return {"option": best.option, "utilities": best.utilities}

    return await reply(service, work)


@router.get("/joint")
async def joint(
    service: Served,
    user: User,
    variable: Annotated[list[str], Query(description="Repeat it for more.")],
    at: At = None,
    session: Session = None,
) -> Response:
    """The probability of each combination of some discrete variables' states."""

    def work() -> list[dict[str, Any]]:
        found = service.tracker.belief(user, at=at, session=session).joint(*variable)
        return [
            {"states": dict(zip(variable, states, strict=True)), "probability": probability}
            for states, probability in found.items()
        ]

    return await reply(service, work)


@router.get("/confident")
async def confident(
    service: Served,
    user: User,
    variable: str | None = None,
    threshold: float = 0.9,
    at: At = None,
    session: Session = None,
) -> Response:
    """The state that has reached the threshold, or null."""

    def work() -> dict[str, Any]:
        believed = service.tracker.belief(user, at=at, session=session)
        return {"state": believed.confident(variable, threshold)}

    return await reply(service, work)


@router.get("/per/{variable}")
async def per(
    service: Served,
    user: User,
    variable: Name,
    values: Names = None,
    at: At = None,
    session: Session = None,
) -> Response:
    """A variable's copies: all of them, or those of some values."""

    def work(_: object) -> dict[str, dict[str, float]]:
        return service.tracker.belief(user, at=at, session=session).per(variable, values)

    # In one transaction, as another server may change the copies between two.
    return await reply(service, lambda: service.tracker._read(work))


@router.get("/surprise")
async def surprise(service: Served, user: User) -> Response:
    """The evidence that the user's latest events no longer fit them. Over 4 marks a change."""
    return await reply(service, lambda: {"surprise": service.tracker.surprise(user)})


@router.get("/what_to_ask")
async def what_to_ask(
    service: Served, user: User, about: str | None = None, among: Names = None
) -> Response:
    """The unknown variables, by the bits that an answer would tell."""
    ask = service.tracker.what_to_ask
    return await reply(service, lambda: [each._asdict() for each in ask(user, about, among=among)])


@router.get("/why")
async def why(
    service: Served, user: User, variable: str | None = None, state: str | None = None
) -> Response:
    """The kept evidence, by how far each piece moved a state. It needs --history."""

    def work() -> list[dict[str, Any]]:
        reasons = service.tracker.why(user, variable, state)
        return [each._asdict() | {"shift": each.shift, "text": str(each)} for each in reasons]

    return await reply(service, work)


@router.get("/hindsight")
async def hindsight(service: Served, user: User, event: int = 0) -> Response:
    """The belief about a kept event, given what came since. It needs --history."""
    return await _answered(service, user, service.tracker.hindsight, event)


@router.post("/suppose")
async def suppose(service: Served, user: User, event: Row) -> Response:
    """The belief if an event happened. Nothing changes."""
    return await _answered(service, user, service.tracker.suppose, event)


@router.post("/tell")
async def tell(service: Served, user: User, facts: Row) -> Response:
    """State or correct facts, with no time step."""
    return await _answered(service, user, service.tracker.tell, facts)


@router.post("/correct")
async def correct(service: Served, user: User, correction: Correction) -> Response:
    """Give the latest event's label, and adapt to it. It needs --history."""
    return await _answered(service, user, service.tracker.correct, **dict(correction))


@router.post("/adapt")
async def adapt(service: Served, user: User, adapting: Adapting) -> Response:
    """Tune the user's observation probabilities to some events, or else to their history."""
    check_batch(adapting.events or [])

    def work() -> Any:
        import pandas as pd

        if adapting.events == []:
            raise LogError("there are no events to adapt to.")
        frame = pd.DataFrame(adapting.events) if adapting.events else None
        tuned = service.tracker.adapt(user, frame, method=adapting.method, seed=adapting.seed)
        return tuned.adaptation and tuned.adaptation.model_dump(mode="json")

    return await reply(service, work)


@router.post("/rename")
async def rename(service: Served, user: User, renaming: Renaming) -> Response:
    """Join this id to an account."""
    await service.run(service.tracker.rename, user, renaming.new)
    return await belief(service, renaming.new)


@router.get("/export")
async def export(service: Served, user: User) -> Response:
    """All that is held on a user. It is empty if nothing is."""
    return await reply(service, lambda: service.tracker.export(user))


@router.put("/export")
async def restore(service: Served, user: User, exported: Row, overwrite: bool = False) -> Response:
    """Put a user back as they were exported."""
    await service.run(
        lambda: service.tracker.restore(exported | {"user": user}, overwrite=overwrite)
    )
    return await belief(service, user)
