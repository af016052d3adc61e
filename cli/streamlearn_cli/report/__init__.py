"""Self-contained HTML pages: no script, no network, and users' text stays text.

A page is a list of sections, and a section a list of parts::

    curve = Chart(
        [Series("model", rows, loss), Series("baseline", rows, guess, style="dashed")],
        x=Axis("rows", log=True),
        y=Axis("mean loss"),
    )
    html = render_page("A run", [Section("Learning curve", [curve, "A paragraph."])])
    write_page("run.html", html)
"""
