"""What a pattern means in either engine, and the limits on compiling and matching it."""

import itertools
import random
import re
import threading
import time

import pytest

from inputs_support import PACKAGE, descriptor, details, faults, is_valid
from skill_errors import validate_inputs

pytest.importorskip("jsonschema_rs")


def test_a_pattern_does_not_backtrack():
    assert len(faults("string", {"pattern": "^(a+)+$"}, "a" * 100_000 + "!")) == 1


def test_a_schema_may_have_as_many_patterns_as_the_limit():
    schema = {"allOf": [{"pattern": f"a|{n}"} for n in range(200)]}
    assert validate_inputs(descriptor("string", schema), {"x": "a"}) == {"x": "a"}


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$",
        r"^(?!\.)(?!.*\.\.)[a.1]+$",
        r"^(?=.*a)(?=.*\d).{3,}$",
        r"^(?=a|[)|]|\))(a|\)).",
        r"^(?!a)",
    ],
)
def test_look_aheads_mean_what_they_do_in_python(pattern):
    skill = descriptor("string", {"pattern": pattern})
    for text in ("".join(c) for n in range(4) for c in itertools.product("a.1)", repeat=n)):
        if re.search(pattern, text):
            assert validate_inputs(skill, {"x": text})
        else:
            (violation,) = details(skill, {"x": text})["violations"]
            assert violation["expected"] == f"string matching {pattern}"


def test_a_pattern_says_nothing_of_a_number():
    assert validate_inputs(descriptor("number", {"pattern": "^(?!a)"}), {"x": 1})


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^.{1,2000}$", "é" * 2000, "é" * 2001),
        (r"^\p{L}{1,100}$", "é", "1"),
        (r"(?=.*[A-Z])(?=.*\d).{4,}", "abC1", "abc1"),
        (r"(?<!\s)$", "a", "a "),
        (r"""^(['"]).*\1$""", "'a'", "'a\""),
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[.-\w]+$", "a-b.5", "a/b"),
        (r"^(?=.)\\d$", r"\d", "1"),
        (r"^[\s\S]{0,65535}$", "a\n" * 32_767, "a" * 65_536),
        (r"^[^\uD800-\uDFFF]*$", "a😀", "a\ud83d"),
        (r"^\uD83D\uDE00$", "😀", "😁"),
        (r"^(?<quote>['`])?\w+\k<quote>$", "a", "'a"),
        (r"^(?!.*{{).*$", "{a}", "{{a}}"),
        (r"^\${{.+}}$", "${{ a }}", "${ a }"),
        (r"^/users/{id}{1,2}$", "/users/{id}}", "/users/1"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^a{e<=1}$", "a{e<=1}", "b"),  # to the `regex` package, this asks for a fuzzy match
        (r"^(?P<letter>.)(?P=letter)$", "aa", "ab"),
        ("^(?:" + "|".join(f"w{n}" for n in range(2000)) + ")$", "w1999", "w2000"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_patterns_that_the_linear_engine_refuses(pattern, good, bad):
    assert is_valid("string", {"pattern": pattern}, good)
    assert not is_valid("string", {"pattern": pattern}, bad)


@pytest.mark.parametrize("form", ["{}", "[{}]", "[^{}]", "[!{}-]"])
@pytest.mark.parametrize("escape", [r"\d", r"\D", r"\w", r"\W"])
def test_classes_are_ascii_beside_a_look_ahead(escape, form):
    pattern = "^(?!ab)" + form.format(escape)
    characters = [*map(chr, range(128)), "é", "٣", "😀"]
    listed = faults("array", {"items": {"pattern": pattern}}, characters)
    expected = [f"/{n}" for n, c in enumerate(characters) if not re.match(pattern, c, re.ASCII)]
    assert [field for field, *_ in listed] == expected


@pytest.mark.parametrize("prefix", ["", "(?!~)"], ids=["linear", "backtracking"])
@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^a$", "a", "a\n"),
        (r"^[$]\$$", "$$", "$"),
        (r"(?m)^a$", "b\na\n", "ab\n"),
        (r"(?i)^ß$", "ẞ", "ss"),
        (r"^\w\d\p{L}$", "a1é", "é1é"),
        (r"^[\p{Lu}\d]\P{L}$", "É1", "٣1"),
        (r"^\s+$", " \t\xa0\ufeff\u3000", "\x85"),
        (r"^[^\S\n]$", "\t", "\n"),
        (r"^[\u{1F600}-\u{1F64F}]\x41\u0042\cJ$", "😁AB\n", "aAB\n"),
        (r"^[[a&&b||c~~]+$", "[&|~a", "]"),
        (r"\Aa+?\z", "aa", "a\n"),
    ],
)
def test_a_pattern_means_the_same_in_both_engines(prefix, pattern, good, bad):
    assert is_valid("string", {"pattern": prefix + pattern}, good)
    assert not is_valid("string", {"pattern": prefix + pattern}, bad)


# In the linear engine, these depend on the version of jsonschema-rs.
@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^.$", "\x85", "\r"),
        (r"(?s)^.$", "\n", "ab"),
        (r"a\b", "aé", "ab"),
        (r"a\B", "ab", "aé"),
        (r"^[^]a[b]$", "\nab", "ab"),
        (r"^[]*a$", "a", "]a"),
    ],
)
def test_a_pattern_that_backtracks_follows_ecma_262(pattern, good, bad):
    assert is_valid("string", {"pattern": "(?!~)" + pattern}, good)
    assert not is_valid("string", {"pattern": "(?!~)" + pattern}, bad)


@pytest.mark.parametrize(
    "pattern",
    [
        pytest.param("((a{1000}){1000}){1000}", id="nested counts"),
        pytest.param("(" * 40 + "a" + ")+" * 40, id="nested repeats"),
        pytest.param("(a{1000})(?i){1000}", id="flags before a count"),
        pytest.param("(?x)(a{1 000}){1 000}", id="verbose counts"),
        pytest.param("(" * 5000 + ")" * 5000, id="deep groups"),
        pytest.param("(){20000}", id="many groups"),
        pytest.param("a" * 200_001, id="long"),
        pytest.param("(?R)", id="recursion"),
        pytest.param("a{12345678901}", id="a count of many digits"),
        pytest.param("|{2}", id="nothing to count"),
        pytest.param("a(*SKIP)b", id="a verb"),
        pytest.param(r"\X", id="an unknown escape"),
        pytest.param(r"[\X]", id="an unknown escape in a class"),
        pytest.param(r"\u{110000}", id="no such character"),
        pytest.param(r"\p{Nothing}", id="no such property"),
        pytest.param(r"\2", id="no such group"),
        pytest.param("a)", id="no group to close"),
        pytest.param("[a", id="an open class"),
    ],
)
def test_a_pattern_that_is_invalid_or_too_large_is_the_descriptors_fault(pattern):
    with pytest.raises(ValueError, match=r"Parameter 'x' .* is invalid or too large"):
        is_valid("string", {"pattern": "(?!~)" + pattern}, "a")


def test_the_size_of_all_the_patterns_together_is_limited():
    schemas = [{"pattern": f"(?!~){letter}{{80000}}"} for letter in "abc"]
    assert not is_valid("string", {"anyOf": schemas[:2] * 2}, "a")
    with pytest.raises(ValueError, match="too large"):
        is_valid("string", {"anyOf": schemas}, "a")


PROSE = ("The quick brown fox jumps over the lazy dog. " * 2300)[:99_999] + "."


@pytest.mark.parametrize(
    ("pattern", "bad"),
    [("^((?!<script).)*$", PROSE + "<script>"), (r"(?<!\s)$", PROSE + " ")],
    ids=["look-ahead", "look-behind"],
)
def test_long_prose_is_judged(pattern, bad):
    assert is_valid("string", {"pattern": pattern}, PROSE)
    assert faults("string", {"pattern": pattern}, bad) == [
        ("", f"string matching {pattern}", f"string of {len(bad)} characters")
    ]


def test_large_honest_inputs_pass():
    schema = {"items": {"pattern": r"^(?!\s*$)(?!.*\.\.).+$"}}
    addresses = [f"a{n}@example.com" for n in range(5000)]
    assert is_valid("array", schema, ["a" * 1_000_000, *addresses])


def test_busy_threads_do_not_use_up_the_time():
    def spin():
        while not done.is_set():
            pass

    done = threading.Event()
    threads = [threading.Thread(target=spin) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        assert is_valid("string", {"pattern": "^((?!<script).)*$"}, PROSE)
    finally:
        done.set()
        for thread in threads:
            thread.join()


SENTENCE = "The quick brown fox jumps over the lazy dog and runs far away now"


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?!\s)(\w+\s?){1,50}$",
        r"^(\w+\s?){1,50}(?<!\s)$",
        r"^(\p{L}+\s?){1,50}$",
        r"^([\w-.]+\s?){1,50}$",
        r"^$|^(?!\s)(\w+\s?){1,50}$",
        r"^(?:(?!admin)\w+\s?){1,50}$",
        r"^(?=(\w+\s?){1,50}$).{3,}",
        r"(?=^.{1,2000}$)^([a-zA-Z]+ *){1,100}$",
        r"^(?!.*(.)\1\1)(\w+\s?){1,50}$",
    ],
)
def test_a_sentence_on_which_backtracking_explodes_gets_its_true_verdict(pattern):
    bad = SENTENCE + "!"
    assert is_valid("string", {"pattern": pattern}, SENTENCE)
    assert faults("string", {"pattern": pattern}, bad) == [("", f"string matching {pattern}", bad)]
    assert is_valid("string", {"not": {"pattern": pattern}}, bad)


def test_a_match_is_found_behind_a_branch_that_explodes():
    assert is_valid("string", {"pattern": r"^(?!\s)(\w+\s?){1,50}$|!$"}, SENTENCE + "!")


def test_each_of_many_such_sentences_is_listed():
    schema = {"items": {"pattern": r"^(?!\s)(\w+\s?){1,50}$"}}
    assert len(faults("array", schema, [f"{SENTENCE} {n}!" for n in range(100)])) == 100


@pytest.fixture
def no_first_try(monkeypatch):
    """Have every text matched without backtracking first."""
    monkeypatch.setattr(f"{PACKAGE}.pattern_timing._TRY_SECONDS", 0)
    monkeypatch.setattr(f"{PACKAGE}.pattern_timing._TRY_SECONDS_PER_CHARACTER", 0)


def random_pattern(chance, depth):
    """Return a pattern that means the same in Python, on a text without a line break."""

    def piece():
        if chance.random() < 0.15:
            return chance.choice(["^", "$", r"\b", "(?<=a)", "(?<![ab]b)"])
        if depth and chance.random() < 0.2:
            return chance.choice(["(?=", "(?!"]) + random_pattern(chance, depth - 1) + ")"
        if depth and chance.random() < 0.3:
            item = chance.choice(["(", "(?:", "(?i:"]) + random_pattern(chance, depth - 1) + ")"
        else:
            item = chance.choice(["a", "A", "b", " ", ".", r"\w", "[^a]"])
        return item + chance.choice(["", "", "", "*", "+", "?", "+?", "{2}", "{1,3}", "{2,}"])

    branches = range(chance.choice([1, 1, 2]))
    return "|".join("".join(piece() for _ in range(chance.randrange(4))) for _ in branches)


def assert_judged_as_in_python(pattern, texts):
    listed = faults("array", {"items": {"pattern": pattern}}, [*texts, "~"])
    refused = [f"/{n}" for n, text in enumerate([*texts, "~"]) if not re.search(pattern, text)]
    assert [field for field, *_ in listed] == refused, pattern


@pytest.mark.usefixtures("no_first_try")
def test_any_pattern_means_the_same_without_backtracking():
    chance = random.Random(0)
    for _ in range(150):
        texts = ["".join(chance.choices("aab ", k=chance.randrange(8))) for _ in range(20)]
        assert_judged_as_in_python(f"^(?!~)(?:{random_pattern(chance, 2)})$", texts)


@pytest.mark.usefixtures("no_first_try")
@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?!~)(a|b+)\1$",
        r"^(?!~)(?!.*(.)\1)\w+$",
        r"^(?!~)(?!(.)(?!\1)).+",
        r"^(?!~)(?>a*)[ab]$",
        r"^(?!~)(?!a*+[ab]$).",
        r"(?i)^(?!~)A+B$",
    ],
)
def test_back_references_and_extensions_keep_their_meaning_after_the_first_try(pattern):
    texts = ["".join(each) for n in range(5) for each in itertools.product("ab", repeat=n)]
    assert_judged_as_in_python(pattern, texts)


def test_a_timeout_that_other_processes_used_up_is_not_held_against_the_text(monkeypatch):
    # As if this process had a thousandth of a processor.
    for name in ("budget", "pattern_timing"):
        monkeypatch.setattr(f"{PACKAGE}.{name}.thread_time", lambda: time.thread_time() / 1000)
    monkeypatch.setattr(f"{PACKAGE}.budget.MAX_MATCH_SECONDS", 0.002)
    assert is_valid("string", {"pattern": r"^((?!(.)\2\2).)*$"}, PROSE)


TOO_SLOW = "shorter or fewer strings"
EXPONENTIAL = {"pattern": r"^(a |a? ?)+\1$"}
SLOW_TEXT = "a " * 40 + "!"


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(f"{PACKAGE}.budget.MAX_MATCH_SECONDS", 0.1)


def test_a_short_string_does_not_get_the_time_of_the_whole_call(monkeypatch):
    monkeypatch.setattr(f"{PACKAGE}.budget.MAX_MATCH_SECONDS", 1e6)
    assert faults("string", EXPONENTIAL, SLOW_TEXT) == [("", TOO_SLOW, SLOW_TEXT)]


@pytest.mark.parametrize(
    "items", [EXPONENTIAL, {"not": EXPONENTIAL}, {"if": EXPONENTIAL, "then": False}]
)
def test_a_match_that_is_given_up_refuses_the_call_whatever_the_verdict_would_be(items):
    skill = descriptor("array", {"items": items})
    assert details(skill, {"x": [SLOW_TEXT] * 1000})["violations"] == [
        {
            "field": "/inputs/x/0",
            "expected": TOO_SLOW,
            "actual": SLOW_TEXT,
            "message": r"The inputs take too long to match against the pattern ^(a |a? ?)+\1$",
        }
    ]
    assert validate_inputs(skill, {"x": []}) == {"x": []}


@pytest.mark.usefixtures("short_limit")
@pytest.mark.parametrize("pattern", [r"^(?:(?=.*!).)*$", r"(?=.*[A-Z])(?=.*\d).{8,}"])
def test_the_limit_holds_within_one_match(pattern):
    assert faults("string", {"pattern": pattern}, "!" + "a" * 999_998 + "!") == [
        ("", TOO_SLOW, "string of 1000000 characters")
    ]


@pytest.mark.parametrize(
    ("schema", "value", "field", "actual"),
    [
        ({"additionalProperties": {"items": EXPONENTIAL}}, {"k": ["a", SLOW_TEXT]}, "/k/1", None),
        ({"propertyNames": EXPONENTIAL}, {SLOW_TEXT: 1}, f"/{SLOW_TEXT}", None),
        ({"additionalProperties": EXPONENTIAL}, {"token": SLOW_TEXT}, "/token", "[redacted]"),
        (
            {"patternProperties": {"k": EXPONENTIAL | {"writeOnly": True}}},
            {"k": SLOW_TEXT},
            "/k",
            "[redacted]",
        ),
    ],
    ids=["nested", "a key", "a secret name", "a secret type"],
)
def test_the_string_that_takes_too_long_is_pointed_at(schema, value, field, actual):
    assert faults("object", schema, value) == [(field, TOO_SLOW, actual or SLOW_TEXT)]


@pytest.fixture
def slow_clock(monkeypatch):
    """Make each reading of the clock an eighth of a second later than the last."""
    ticks = itertools.count(step=0.125)
    monkeypatch.setattr(f"{PACKAGE}.budget.thread_time", lambda: next(ticks))
    monkeypatch.setattr(f"{PACKAGE}.patterns.thread_time", lambda: next(ticks))


@pytest.mark.usefixtures("slow_clock")
def test_the_time_of_all_matches_in_a_call_is_limited():
    schema, texts = {"items": {"pattern": "^(?!b)"}}, [f"a{n}" for n in range(10)]
    assert is_valid("array", schema, texts[:8])
    assert faults("array", schema, texts) == [("/8", TOO_SLOW, "a8")]
    assert is_valid("array", {"items": {"pattern": "^a"}}, texts)


@pytest.mark.usefixtures("slow_clock")
def test_finding_a_fault_takes_no_more_of_that_time():
    texts = [*(f"a{n}" for n in range(7)), "b"]
    assert faults("array", {"items": {"pattern": "^(?!b)"}}, texts) == [
        ("/7", "string matching ^(?!b)", "b")
    ]


@pytest.mark.usefixtures("slow_clock")
def test_the_time_to_compile_patterns_is_limited():
    with pytest.raises(ValueError, match="or too large"):
        is_valid("string", {"allOf": [{"pattern": f"a|{n}"} for n in range(30)]}, "a")
