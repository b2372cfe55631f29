from rich.cells import cell_len

from twdissect.outputs.stats.blocks import Table, cut, labelled


def texts(block, width):
    return ["".join(text for text, _ in line) for line in block.lines(width)]


def test_a_paragraph_wraps_between_words_beside_its_label_and_keeps_its_roles():
    paragraph = labelled("who", ("漢字漢字 lagged", "warning"), " for a while")
    assert texts(paragraph, 20) == ["  who  漢字漢字", "       lagged for a", "       while"]
    assert [*paragraph.lines(20)][1][1:] == [("lagged", "warning"), (" for a", "")]


def test_a_narrow_table_cuts_names_and_then_wraps_text_but_keeps_numbers():
    table = Table(
        ("name", "empty", "what", ">count"), [("a rather long name", "", "two words", "1,000")], ["name"]
    )
    assert texts(table, 30) == ["  name        what       count", "  a rather …  two words  1,000"]
    assert texts(table, 24)[1:] == ["  a rathe…  two    1,000", "            words"]


def test_a_cut_counts_columns():
    assert cut("漢字漢字", 6) == "漢字…" and cell_len(cut("漢字漢字", 5)) == 5 and cut("漢字", 4) == "漢字"
