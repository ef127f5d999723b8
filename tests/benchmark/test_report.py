from dataclasses import replace

import pytest


@pytest.mark.parametrize(
    ("split_kind", "expected_text"),
    [
        ("<b>lab</b> & hall", "&lt;b&gt;lab&lt;/b&gt; &amp; hall"),
        ("![lab](lab.png)", r"!\[lab\](lab.png)"),
        ("lab\n\n# Title", "lab # Title"),
    ],
)
def test_markdown_report_escapes_split_description(two_seed_result, split_kind, expected_text):
    text = repr(replace(two_seed_result, split_kind=split_kind))
    assert f"Split: {expected_text}." in text
    assert split_kind not in text


def test_markdown_report_escapes_mask_origin(two_seed_result):
    composition = replace(two_seed_result.composition, origin_counts={"<i>": 2}, draft_count=3)
    text = repr(replace(two_seed_result, composition=composition))
    assert text.count("Masks by origin: &lt;i&gt; 2. Drafts, not scored: 3.") == text.count("## ")
