from zoo.display import terminal


def test_a_table_lines_up_wide_characters_and_shows_users_text_as_it_is():
    figures = {"猫猫": 1234, "007": 0.5, "1e3": 2, " a": 3, "\x1b[2J\n": 4}
    assert terminal.figures_table(figures).splitlines() == [
        "  猫猫        1,234",
        "  007        0.5000",
        "  1e3             2",
        "   a              3",
        r"  \x1b[2J\n       4",
    ]
