"""The command that recommends."""

from typing import Annotated, cast

import typer
from typer import Option

import usermodel as um
from usermodel.cli import options as opt
from usermodel.cli.output import check_output


def recommend(
    source: Annotated[str, typer.Argument(help="A table of ratings, or a saved recommender.")],
    user: Annotated[
        list[str] | None, Option(help="Whom to recommend to; several: a group.")
    ] = None,
    context: Annotated[list[str] | None, Option(help="NAME=VALUE, such as time=weekend.")] = None,
    count: Annotated[int, Option("--count", "-n", help="How many items.")] = 10,
    method: Annotated[str, Option(help="How to model the ratings.")] = "auto",
    output: Annotated[str | None, Option("--output", "-o", help="Save it as .npz.")] = None,
    every: Annotated[bool, Option("--all", help="List items for every user.")] = False,
    column: Annotated[list[str] | None, Option(help="ROLE=HEADER, such as user=client.")] = None,
    users: Annotated[str | None, Option(help="A table of the users' attributes.")] = None,
    items: Annotated[str | None, Option(help="A table of the items' attributes.")] = None,
    seed: opt.Seed = 0,
) -> None:
    """List the best items for a user. With no user or output, score held-out ratings."""
    import pyarrow as pa

    from usermodel.events.files.output import write_tables
    from usermodel.recommend import Recommender, evaluate
    from usermodel.recommend.methods import Method

    check_output(output, source, model=True)
    if not all("=" in each for each in [*(context or ()), *(column or ())]):
        raise um.UserModelError("Write each --context and --column as NAME=VALUE.")
    situation, columns = (
        dict(each.split("=", 1) for each in given or ()) for given in (context, column)
    )
    saved = source.lower().endswith(".npz")
    chosen = cast(Method, method)  # the recommender checks it
    if not (user or every or output or saved):
        if users or items:
            raise um.UserModelError("To score attributes, join them to the ratings.")
        print(evaluate(source, chosen, columns=columns, seed=seed))
        return
    blank = Recommender(chosen, columns=columns, seed=seed)
    model = um.load(source) if saved else blank.fit(source, users=users, items=items)
    if not isinstance(model, Recommender):
        raise um.UserModelError(f"{source} is not a recommender.")
    if saved and (users or items):
        model = model.adapt(users=users, items=items)
    if output:
        model.save(output)
    if every:
        lists = model.top_for_all(user or None, situation, count).round(4)
        write_tables([pa.table(dict(lists.items()))], "-")
        return
    if not user:
        print(model)
        return
    top = model.top_for_group(user, situation, count)
    listed = {"item": [each.item for each in top], "score": [round(each.score, 4) for each in top]}
    write_tables([pa.table(listed)], "-")
