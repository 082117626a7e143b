from tests.support.docs import run_page


def test_the_guides_examples_run(tmp_path):
    run_page("docs/jobs.md", tmp_path)
