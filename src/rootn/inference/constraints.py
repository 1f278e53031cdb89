"""Linear constraints on named parameters, read from text such as ``"a = 2*b, C(race)"``."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from rootn.data.tables import listed
from rootn.inference.terms import squeezed
from rootn.runtime.errors import InputError

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf(inity)?\b", re.IGNORECASE)
_SIGN = re.compile(r"==?|[-+*/(),−]")
_WORD = re.compile(r"[^\s=,+*/-]+|.")
# Far more than any hypothesis has, and far fewer than Python's own limit on recursion.
_MOST_BRACKETS = 50
_CONSTANT = ""

Sum = dict[str, Fraction]
"""Each name's multiplier, with the constant under `_CONSTANT`. None of them is zero."""


@dataclass(frozen=True)
class LinearClaim:
    """The sum of each parameter times its multiplier is ``value``."""

    multipliers: Mapping[str, float]
    value: float


@dataclass(frozen=True)
class _Token:
    kind: str
    """The sign itself, or else "name", "number" or "end"."""
    text: str


def read_constraints(
    text: str, names: Sequence[str], terms: Mapping[str, Sequence[str]]
) -> list[LinearClaim]:
    """Independent constraints that say the same as ``text``; contradictory ones are refused.

    A term on its own says that all its coefficients are zero, as does a sum with no "=".
    """
    parser = _Parser(text, _tokens(text, names, terms), names, terms)
    sums, infinite = parser.read()
    reduced = _reduced(sums, text)
    if any(name in own for name in infinite for own in reduced):
        raise InputError(f"The constraints in {text!r} contradict each other.")
    constraints = [LinearClaim({name: 1.0}, value) for name, value in infinite.items()]
    try:
        for own in reduced:
            value = -float(own.pop(_CONSTANT, 0))
            constraints.append(
                LinearClaim({name: float(k) for name, k in own.items()}, value + 0.0)
            )
    except OverflowError:
        raise InputError(f"The numbers in {text!r} are too large.") from None
    if not constraints:
        raise InputError(f"{text!r} holds whatever the parameters are: there is nothing to test.")
    return constraints


def _tokens(text: str, names: Sequence[str], terms: Mapping[str, Sequence[str]]) -> list[_Token]:
    """A name is matched whole, the longest first, since it may hold brackets, signs or commas."""
    known = sorted({*names, *terms}, key=len, reverse=True)
    tokens, at = [], 0
    while (at := at + len(text[at:]) - len(text[at:].lstrip())) < len(text):
        name, length = _name_at(text, at, known)
        if name is not None:
            tokens.append(_Token("name", name))
        elif match := _NUMBER.match(text, at) or _SIGN.match(text, at):
            kind = "number" if match.re is _NUMBER else match[0][0].replace("−", "-")
            tokens.append(_Token(kind, match[0]))
            length = len(match[0])
        elif text[at] in "<>!":
            raise InputError(f"test() takes equations, not inequalities: {text!r}.")
        else:
            word = _WORD.findall(text[at:])[0]
            whole = [term for term in terms if term not in names]
            raise InputError(
                f"There is no parameter {word!r}. The parameters are: {listed(names)}."
                + f" The terms are: {listed(whole)}." * bool(whole)
            )
        at += length
    return [*tokens, _Token("end", "the end")]


def _name_at(text: str, at: int, known: Sequence[str]) -> tuple[str | None, int]:
    """The name that begins there, as spelled or else as `squeezed`, and its length in the text."""
    found: list[tuple[int, bool, str]] = []
    for name in known:
        for spelling in (name, f"`{name}`"):
            if text.startswith(spelling, at):
                found.append((len(spelling), True, name))
        if name[0] == text[at] and not name.isidentifier():
            pattern = r"\s*".join("['\"]" if c == "'" else re.escape(c) for c in squeezed(name))
            if match := re.compile(pattern).match(text, at):
                found.append((len(match[0]), False, name))
    whole = [own for own in found if not re.match(r"[\w.\[:~]", text[at + own[0] :][:1])]
    length, _, name = max(whole, default=(0, False, ""))
    return name or None, length


class _Parser:
    def __init__(
        self,
        text: str,
        tokens: list[_Token],
        names: Sequence[str],
        terms: Mapping[str, Sequence[str]],
    ) -> None:
        self._text, self._tokens, self._names, self._terms = text, tokens, set(names), terms
        self._at = self._depth = 0

    def read(self) -> tuple[list[Sum], dict[str, float]]:
        """Sums that must be zero, and the parameters that are said to be infinite."""
        sums, infinite = list[Sum](), dict[str, float]()
        while True:
            kinds = [token.kind for token in self._tokens[self._at : self._at + 4]]
            first, value = self._tokens[self._at].text, math.nan
            if kinds[:3] == ["name", "=", "number"] and kinds[3] in (",", "end"):
                value = float(self._tokens[self._at + 2].text)
            is_alone = kinds[0] == "name" and kinds[1] in (",", "end")
            if (is_alone or value == 0) and first not in self._names:
                sums += [{name: Fraction(1)} for name in self._terms[first]]
                self._at += 1 if is_alone else 3
            elif math.isinf(value) and first in self._names:
                infinite[first], self._at = value, self._at + 3
            else:
                sums += self._equation()
            if self._takes("end"):
                return sums, infinite
            self._expect(",")

    def _equation(self) -> list[Sum]:
        sides = [self._sum()]
        while self._takes("="):
            sides.append(self._sum())
        return [_added(left, right, -1) for left, right in pairwise(sides)] or sides

    def _sum(self) -> Sum:
        total = self._product()
        while self._next in ("+", "-"):  # The sign is read as the next factor's own.
            total = _added(total, self._product(), 1)
        return total

    def _product(self) -> Sum:
        total = self._factor()
        while self._next in ("*", "/"):
            divides = self._next == "/"
            self._at += 1
            other = self._factor()
            if not divides and total.keys() <= {_CONSTANT}:
                total, other = other, total
            if not other.keys() <= {_CONSTANT}:
                raise InputError(
                    f"{self._text!r} is not linear in the parameters. derive() gives an interval "
                    "for any function of them."
                )
            number = other.get(_CONSTANT, Fraction(0))
            if divides and not number:
                raise InputError(f"{self._text!r} divides by zero.")
            total = _added({}, total, 1 / number if divides else number)
        return total

    def _factor(self) -> Sum:
        sign = 1
        while self._next in ("+", "-"):
            sign, self._at = sign if self._next == "+" else -sign, self._at + 1
        token = self._tokens[self._at]
        if self._takes("number"):
            if math.isinf(number := float(token.text)):
                raise InputError(f"In {self._text!r}, only one parameter alone can be infinite.")
            return _added({}, {_CONSTANT: Fraction(repr(number))}, sign)
        if self._takes("name"):
            names = [token.text] if token.text in self._names else self._terms[token.text]
            if len(names) > 1:
                raise InputError(
                    f"{token.text} has several coefficients. Test it alone, or name one of them: "
                    f"{listed(names)}."
                )
            return {names[0]: Fraction(sign)}
        self._expect("(", "a parameter or a number")
        self._depth += 1
        if self._depth > _MOST_BRACKETS:
            raise InputError(f"A constraint can nest at most {_MOST_BRACKETS} brackets.")
        inner = self._sum()
        self._depth -= 1
        self._expect(")")
        return _added({}, inner, sign)

    @property
    def _next(self) -> str:
        return self._tokens[self._at].kind

    def _takes(self, kind: str) -> bool:
        taken = self._next == kind
        self._at += taken and kind != "end"
        return taken

    def _expect(self, kind: str, wanted: str | None = None) -> None:
        if not self._takes(kind):
            raise InputError(
                f"{self._text!r} cannot be read: {wanted or repr(kind)} should come before "
                f'{self._tokens[self._at].text}. Write constraints as "a = 2*b, c = 0".'
            )


def _added(total: Sum, other: Sum, times: Fraction | int) -> Sum:
    summed = {name: total.get(name, 0) + times * k for name, k in other.items()}
    return {name: Fraction(k) for name, k in (total | summed).items() if k}


def _reduced(sums: Sequence[Sum], text: str) -> list[Sum]:
    """By Gauss and Jordan's elimination, in exact fractions: no rounding decides the rank."""
    solved: dict[str, Sum] = {}
    for own in sums:
        for name in [name for name in own if name in solved]:
            own = _added(own, solved[name], -own[name])
        if (pivot := next((name for name in own if name != _CONSTANT), None)) is None:
            if own:
                raise InputError(f"The constraints in {text!r} contradict each other.")
            continue
        own = _added({}, own, 1 / own[pivot])
        for name, other in solved.items():
            if pivot in other:
                solved[name] = _added(other, own, -other[pivot])
        solved[pivot] = own
    return list(solved.values())
