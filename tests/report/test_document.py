from gazefold.report.contents import link_headings
from gazefold.report.document import Report
from gazefold.report.section import Plot, Section
from gazefold.viz.style import create_figure


def build_report(tmp_path, monkeypatch, package):
    templates = tmp_path / package / "templates"
    templates.mkdir(parents=True)
    (templates.parent / "__init__.py").touch()
    (templates / "section.html").write_text("<p>{{ text }}</p>{{ plot }}", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    plot = Plot("../method:variant", 'A "caption"', lambda: create_figure()[0])
    return Report("<b>Title", [Section(package, "section.html", {"text": "<i>text", "plot": plot})])


def test_report_escapes_text_and_embeds_plots(tmp_path, monkeypatch):
    html = build_report(tmp_path, monkeypatch, "escaping_package").render_html()
    assert "&lt;b&gt;Title" in html and "<p>&lt;i&gt;text</p>" in html
    assert '<img alt="A &#34;caption&#34;" src="data:image/svg+xml;base64,' in html


def test_plot_files_are_written_inside_figures_directory(tmp_path, monkeypatch):
    output_directory = tmp_path / "output"
    path = build_report(tmp_path, monkeypatch, "writing_package").write_html(output_directory)
    assert path == output_directory / "report.html"
    assert sorted(entry.name for entry in output_directory.iterdir()) == ["figures", "report.html"]
    assert sorted(file.suffix for file in (output_directory / "figures").iterdir()) == [".png", ".svg"]


def test_headings_get_anchors_and_keep_existing_ones():
    html, headings = link_headings('<h2 id="a">A &lt;b&gt;</h2><h2><em>B</em></h2>')
    assert headings == [("a", "A <b>"), ("section-2", "B")]
    assert html == '<h2 id="a">A &lt;b&gt;</h2><h2 id="section-2"><em>B</em></h2>'
