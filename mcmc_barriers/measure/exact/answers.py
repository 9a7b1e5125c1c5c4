"""Answers that an exact result has given, kept so that they are printed and saved."""

from dataclasses import dataclass
from typing import Any

from mcmc_barriers.results.estimate import Estimate
from mcmc_barriers.results.records import Record


@dataclass(frozen=True)
class Answer(Record):
    question: str
    value: float | Estimate


def remember(result: Any, question: str, value: Any) -> None:
    others = (answer for answer in result.answers if answer.question != question)
    object.__setattr__(result, "answers", (*others, Answer(question, value)))


def answer_rows(answers: tuple[Answer, ...]) -> list[tuple[str, str]]:
    return [(one.question, f"{one.value:.8g}" if isinstance(one.value, float) else str(one.value)) for one in answers]
