"""Options that several subcommands share, and the objects that they name."""

import functools
from collections.abc import Callable
from typing import Any

import click

import mcmc_barriers as mb
from mcmc_barriers.models.declaration import Parameter, collect_parameters, declared_models
from mcmc_barriers.studies.declarations import OPTIONS, Kind, Option

Decorator = Callable[[Any], Any]

MODEL_HELP = f"MODEL is one of {', '.join(declared_models())}."
_PARAMETERS = collect_parameters(declared_models())
_MOVES = "rule", "radius", "anneal_steps", "tempering"
_MOST_LISTED = 1000


def count(text: str | int) -> int:
    """A whole number, written as 1000000, 1_000_000 or 1e6."""
    from decimal import Decimal, InvalidOperation

    try:
        number = Decimal(text)
        if abs(number) < 10**40 and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise ValueError(f"{text!r} is not a whole number")


def numbers(text: str) -> list[float]:
    """Numbers with commas between them, or FIRST:LAST:COUNT for an even spread."""
    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, count = text.split(":")
        gaps = min(int(count), _MOST_LISTED) - 1
        return [float(first) + (float(last) - float(first)) * at / gaps for at in range(gaps + 1)]
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{text!r} is not a list such as 1,2,4 or a range such as 0.35:1:9") from None


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def group(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def spell(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _default_note(parameter: Parameter) -> str:
    shown = {
        name: format(default, "g" if isinstance(default, float) else "")
        for name, default in parameter.defaults.items()
        if default is not None
    }
    if not shown:
        return ""
    if len(parameter.defaults) == 1:
        return f"  [default: {shown.popitem()[1]}]"
    return f"  [default: {', '.join(f'{default} for {name}' for name, default in shown.items())}]"


def _model_option(name: str) -> Decorator:
    """It has no default of its own: the model that is named supplies that."""
    parameter = _PARAMETERS[name]
    text = " ".join(parameter.meanings)
    if parameter.kind is bool:
        return click.option(spell(name), name, is_flag=True, help=text)
    parse = count if parameter.kind is int else parameter.kind
    return click.option(spell(name), name, type=parse, help=text + _default_note(parameter))


def _measurement_option(option: Option) -> Decorator:
    settings: dict[Kind, dict[str, Any]] = {
        Kind.REAL: {"type": float},
        Kind.POSITIVE: {"type": float},
        Kind.COUNT: {"type": count},
        Kind.FLAG: {"is_flag": True},
        Kind.CHOICE: {"type": click.Choice(option.choices)},
        Kind.NAME: {"type": click.Choice(option.choices, case_sensitive=False)},
    }
    chosen = settings[option.kind]
    if option.default is not None:
        chosen |= {"default": option.default, "show_default": True}
    return click.option(spell(option.name), option.name, required=option.required, help=option.meaning, **chosen)


def declared(*options: Option) -> Decorator:
    return group(*map(_measurement_option, options))


def options_of(measurement: str) -> Decorator:
    return declared(*OPTIONS[measurement])


model = group(
    click.argument("model", metavar="MODEL"),
    *(_model_option(name) for name in _PARAMETERS if name != "k_chain"),
)
resized = _model_option("k_chain")
moves = group(
    click.option("--rule", default="metropolis", show_default=True, help="metropolis, glauber or heat-bath."),
    click.option("--radius", type=count, help="Propose up to this many flips or swaps at once.  [default: 1]"),
)
annealing = click.option("--anneal-steps", type=count, help="First raise β evenly from 0 over this many steps.")
schedule = group(
    annealing,
    click.option("--tempering", is_flag=True, help="Exchange with hotter replicas, whose steps count too."),
)
problem = group(
    model,
    resized,
    click.option("--beta", type=float, help="Inverse temperature β, from 0 to inf."),
    click.option("--bayes", type=float, help="The same as a multiple of the Bayes β."),
    moves,
)
instances = click.option("--instances", type=count, help="Average over this many drawn instances.")
one_instance = group(
    click.option("--instance-seed", type=count, help="Study only the drawn instance with this seed."),
    click.option("--null", is_flag=True, help="Draw that instance with nothing planted."),
    click.option(
        "--data", type=click.Path(exists=True, dir_okay=False),
        help="Study your own data, which set the sizes: a table, an array or a graph, which may be gzipped.",
    ),
    click.option("--response", metavar="NAME", help="The column of a regression table that is y.  [default: y]"),
    click.option("--features", type=names, metavar="A,B,...", help="Read only these columns of the data."),
    click.option("--ignore", type=names, metavar="A,B,...", help="Leave out these columns; unnamed ones count from 1."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--row-names/--no-row-names", default=None, help="Whether the first column holds names."),
    click.option("--footer", type=count, help="Leave out this many rows at the bottom of the data."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--reference", metavar="A,B,...", help="Measure overlaps with the state that has these members."),
)  # fmt: skip
progress = click.option("--progress/--no-progress", default=None, help="Show a progress bar.  [default: in a terminal]")
workers = click.option("--workers", type=count, help="Threads; they never change the result.  [default: all cores]")
seeded = group(
    click.option("--seed", type=count, help="Fixes the result.  [default: a fresh one, which is printed]"),
    workers,
    progress,
)
running = group(instances, one_instance, seeded)

printing = group(
    click.option("--overwrite", is_flag=True, help="Replace files that exist."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table."),
)

saving = group(
    click.option("--out", metavar="NAME", help="Save the result as NAME.nc and its figure as NAME.png."),
    click.option("--figure", metavar="FILE", help="Save the figure here instead; .png, .pdf or .svg."),
    printing,
)


def report_reading() -> None:
    """Show the line in which a reader says what it read."""
    import logging

    log = logging.getLogger("mcmc_barriers")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)


def take_subject(options: dict[str, Any]) -> Any:
    """Remove the options that name a model or an instance, and build it."""
    from mcmc_barriers.studies import naming

    name, sizes = options.pop("model"), {key: options.pop(key) for key in _PARAMETERS if key in options}
    seed, null, data, reference = (options.pop(key, None) for key in ("instance_seed", "null", "data", "reference"))
    layout = {key: options.pop(key, None) for key in naming.LAYOUT}
    if sum(value is not None for value in (options.get("instances"), seed, data)) > 1:
        raise ValueError("give only one of --instances, --instance-seed and --data")
    if null and seed is None:
        raise ValueError("--null needs --instance-seed")
    about_data = [spell(key) for key, value in (layout | {"reference": reference}).items() if value is not None]
    if data is None and about_data:
        raise ValueError(f"{' and '.join(about_data)} would need --data")
    if data is not None:
        report_reading()
        found = naming.read_data(name, data, layout)
        return naming.observe(name, sizes, found, reference and reference.split(","), spell)
    built = naming.build_model(name, sizes, spell)
    return built if seed is None else built.draw(seed, null=bool(null))


def take_instance(options: dict[str, Any]) -> Any:
    if isinstance(subject := take_subject(options), mb.Model):
        raise ValueError("give --data or --instance-seed")
    return subject


def take_rule(options: dict[str, Any], subject: Any) -> Callable[..., Any]:
    """Remove the options that name a chain but for its temperature, and give what builds it from that."""
    from mcmc_barriers.studies.naming import build_chain

    given = {key: options.pop(key) for key in _MOVES if key in options}
    return functools.partial(build_chain, getattr(subject, "model", subject), **given, spell=spell)


def take_problem(options: dict[str, Any]) -> tuple[Any, Any]:
    subject = take_subject(options)
    return subject, take_rule(options, subject)(options.pop("beta"), bayes=options.pop("bayes"))


def take_start(options: dict[str, Any]) -> Any:
    from mcmc_barriers.studies.naming import build_start

    return build_start(options.pop("start"), options.pop("well"), options.pop("start_overlap"), spell)
