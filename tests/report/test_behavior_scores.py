from seaken.learning.run import FitOptions
from seaken.pipelines.behavior.training import evaluate_behavior
from tests.behavior.fleet import make_fleet


def test_the_page_compares_models(open_page, tmp_path):
    ais, path = (
        make_fleet(2, count=250).drop("track", "label", "raw_label"),
        tmp_path / "scores.html",
    )
    evaluate_behavior(
        ais, ["rule", "xgboost"], split="random", fit=FitOptions(epochs=3), report=path
    )
    page = open_page(path)
    titles = page.locator("h2").all_inner_texts()
    assert titles == [
        *("Scores", "Errors", "Precision and recall", "rule", "xgboost", "Training loss", "Times")
    ]
    assert "1.0000" in page.inner_text("body")
