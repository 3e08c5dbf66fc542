// The look of the PDFs. forms/printed.py appends the chapters. `form` is "book" or "handout".
#let (form, edition, url) = sys.inputs
#let title = "The Bayesian Learning Rule"
#let accent = rgb("#0b5394")
#let horizontalrule = line(length: 100%)
#let before-solutions = if form == "handout" { pagebreak() }
#let part(name) = {
  pagebreak(weak: true)
  v(30%)
  heading(depth: 1, offset: 0, name)
  pagebreak()
}

#set document(title: title)
#set page(paper: "a4", margin: (x: 2.1cm, y: 2.4cm), numbering: "1", footer: context {
  text(8.5pt, gray.darken(40%))[#edition #h(1fr) #counter(page).display()]
}, header: context {
  let started = query(heading.where(depth: 1)).filter(h => h.location().page() <= here().page())
  if started != () and started.last().location().page() < here().page() {
    text(9pt, gray.darken(30%))[#title #h(1fr) #started.last().body]
  }
})
#set text(font: ("Libertinus Serif", "New Computer Modern Math", "DejaVu Sans"), size: 11pt)
#set par(justify: true)
#set heading(offset: 1)
#show heading: set text(accent)
#show heading: set par(justify: false)
#show heading: set block(above: 1.5em, below: .9em)
#show heading.where(level: 1): set text(26pt)
#show heading.where(level: 2): set text(20pt)
#show heading.where(level: 3): set text(13.5pt)
#show heading.where(level: 2): it => pagebreak(weak: true) + it
#show link: it => if type(it.dest) == str and it.dest.starts-with("page:") {
  let name = it.dest.slice(5)
  if form == "book" { link(label("page-" + name), it.body) }
  else if url != "" { link(url + "derivations/" + name + ".html", it.body) }
  else { it.body }
} else { text(accent, it) }
// Code reaches into the margins, so that a line of 100 characters fits.
#show raw.where(block: true): it => pad(x: -.9cm, block(
  width: 100%, inset: 6pt, radius: 2pt, ..if it.lang == "text" { (stroke: .5pt + luma(200)) } else { (fill: luma(246)) },
  text(8.5pt, it),
))
// A long name may break after an underscore, and a wide formula shrinks to the page.
#show raw.where(block: false): it => { show "_": "_" + sym.zws; it }
#show math.equation.where(block: true): it => layout(space => {
  let width = measure(it).width
  if width <= space.width { block(width: 100%, it) } else {
    scale(space.width / width * 100%, reflow: true, box(width: width, it))
  }
})
#show box: it => if it.body != none and it.body.func() == image {
  box(width: 100%, align(center, block(width: if "figures/" in it.body.source { 90% } else { 80% }, it.body)))
} else { it }
#show figure: set block(breakable: true)
#set table(stroke: (x: none, y: .4pt + luma(190)))
#show table: set text(9pt)
#show table: set par(justify: false)
#show table.cell: set align(left)
#show table.cell.where(y: 0): strong

#if form == "book" {
  page(footer: none, align(center + horizon)[
    #text(30pt, accent, weight: "bold", title)

    #text(14pt)[Lessons with the library `blr_ref`]

    #edition
  ])
  show outline.entry.where(level: 1): set block(above: 1.2em)
  show outline.entry.where(level: 1): strong
  outline(depth: 2)
}
