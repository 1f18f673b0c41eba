import pytest

from echo_storage.text.documents import number_formats


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.075, "0.0%", "7.5%"),
        (0.123456, "0%", "12.3456%"),
        (-0.07, "0.00%;[Red]-0.00%", "-7%"),
        (-5.0, '0" Cr";0" Dr"', "-5 Dr"),
        (-5.0, '"盈利"0;[Red]"亏损"\\(0\\)', "亏损-5"),
        (-0.05, '"up "0%;"down "0%', "down -5%"),
        (0.0, '"盈利"0;"亏损"0;"持平"', "0"),
        (-5.0, '"¥"#,##0.00;"¥"\\-#,##0.00', "-¥5"),
        (0.0, '"¥"0;\\("¥"0\\);"-"', "¥0"),
        (12.0, '0"%"', "12%"),
        (1200.555, '"¥"#,##0.00', "¥1200.555"),
        (-1200.0, '_ "¥"* #,##0.00_ ;_ "¥"* \\-#,##0.00_ ;_ @_ ', "-¥1200"),
        (9.5, "#,##0.00\\ [$€-407]", "9.5 €"),
        (3.0, '0"万元"', "3万元"),
        (3.0, 'General"件"', "3件"),
        (421.0, "000000", "000421"),
        (1234567.0, "000", "1234567"),
        (5550123.0, "000\\-0000", "555-0123"),
        (4.5, "00", "4.5"),
        (2_500_000.0, '$0.0,,"M"', "$2500000"),
    ],
)
def test_a_number_keeps_what_its_format_says_it_is(value, number_format, shown):
    assert number_formats.is_telling(number_format)
    assert number_formats.shown(value, number_format) == shown


@pytest.mark.parametrize(
    "number_format",
    [
        *("General", "G/通用格式", "@", "0", "0.00_ ", "#,##0.00_);[Red](#,##0.00)", "0.00E+00", "# ?/?", "[$-409]0"),
        *('yyyy"年"m"月"', "mm:ss.00", '0!.0,"万"', '0\\.0000"万"', '[>999]0,"k";0', "[DBNum2][$-804]General", ""),
    ],
)
def test_a_format_that_only_lays_out_or_scales_says_nothing(number_format):
    assert not number_formats.is_telling(number_format)


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0.1 + 0.2, "0.3"), (4.35 * 100, "435"), (1.23456789012345, "1.23456789012345"), (2.0**53, "9007199254740992")],
)
def test_the_noise_of_binary_arithmetic_is_not_shown(value, shown):
    assert number_formats.plain(value) == shown
