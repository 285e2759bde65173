// All text arrives as JSON strings, which Typst never reads as markup.
#let report = json("report.json")
#let (ink, muted, rule) = (rgb("#1b2330"), rgb("#5b6675"), rgb("#dde2ea"))

#set document(title: report.subtitle)
#set text(font: "DejaVu Sans", size: 8.8pt, fill: ink, lang: "en")
#set par(leading: 0.72em, spacing: 1.1em)
#set list(spacing: 0.95em, indent: 2pt)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 20mm, bottom: 22mm),
  footer: context text(7.5pt, muted)[#report.footer #h(1fr) #counter(page).display("1 / 1", both: true)],
)
#show heading: it => block(
  width: 100%, above: 20pt, below: 10pt, inset: (bottom: 5pt), stroke: (bottom: 0.6pt + rule), sticky: true,
  text(12pt, it.body),
)

#let boxed(edge, fill, inset, body) = block(
  width: 100%, fill: fill, stroke: (left: 2.5pt + edge), inset: (x: 11pt, y: inset), body,
)

#let paragraph(it) = {
  let body = if it.lead == "" { it.text } else [#strong(it.lead) #it.text]
  if it.role == "answer" {
    boxed(rgb("#1f6fd0"), rgb("#edf4fd"), 10pt)[
      #if it.lead != "" { block(below: 8pt, text(8pt, muted, it.lead)) }
      #text(11.5pt, weight: "bold", it.text)
    ]
  } else if it.role == "warning" {
    boxed(rgb("#c26a00"), rgb("#fdf4e7"), 7pt, body)
  } else if it.role == "quotable" {
    boxed(rule, rgb("#f6f8fa"), 11pt, text(font: "Libertinus Serif", 10.5pt, ligatures: false, body))
  } else {
    par(body)
  }
}

#let caption(it) = if it.caption != "" { text(7.8pt, muted)[#strong(it.number) #it.caption] }

#let picture(it) = block(breakable: false, spacing: 12pt)[
  #block(below: 7pt, image(it.name + ".svg", width: 100%, alt: it.caption))
  #caption(it)
]

#let tabulated(it) = block(breakable: it.rows.len() > 12, spacing: 14pt, {
  let count = it.header.len()
  if it.caption != "" { block(sticky: true, below: 6pt, caption(it)) }
  set text(8pt)
  table(
    // In a narrow table the numbers share the spare room; otherwise the last column of text takes it.
    columns: range(count).map(index => {
      let last-text = calc.max(0, it.text_columns - 1)
      if index == last-text { 2fr } else if index > last-text and count <= 4 { 1fr } else { auto }
    }),
    align: (x, y) => (if x < it.text_columns { left } else { right }) + (if y == 0 { bottom } else { top }),
    stroke: (_, _) => (bottom: 0.5pt + rule),
    fill: (_, y) => if y == 0 { rgb("#f1f4f8") },
    inset: (x: 5pt, y: 4.5pt),
    table.header(..it.header.map(cell => text(7pt, weight: "bold", cell))),
    ..it.rows.flatten(),
  )
})

#block(below: 10pt, text(18pt, weight: "bold", report.title))
#text(9.5pt, muted, report.subtitle)

#for section in report.sections {
  heading(section.title)
  for it in section.blocks {
    if it.kind == "Paragraph" { paragraph(it) }
    else if it.kind == "Bullets" { list(..it.entries) }
    else if it.kind == "Picture" { picture(it) }
    else { tabulated(it) }
  }
}
