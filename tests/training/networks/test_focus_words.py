from benchmarks.focus_words import CROWDED, ONE_HOT, run

SMALL = {"size": 200, "edges": 6000, "steps": 350}


def test_corgis_attention_finds_each_users_word():
    result = run(ONE_HOT, "words", **SMALL)
    assert result.accuracy >= 0.95
    assert result.on_focus > 0.6  # By chance, 0.4.


def test_attention_leads_on_sparse_items_where_pooling_loses_words():
    words, *others = (run(CROWDED, text, **SMALL) for text in ("words", "pooled", "none"))
    assert words.sparse_accuracy > max(other.sparse_accuracy for other in others) + 0.05
