document.addEventListener("DOMContentLoaded", () => {
  // On a phone, site.css stacks a wide table's cells, each under its column's name.
  for (const table of document.querySelectorAll("article table.docutils")) {
    const names = [...table.querySelectorAll("thead th")].map((cell) => cell.textContent.trim());
    if (names.length < 3) continue;
    const box = table.parentElement;
    for (const row of table.querySelectorAll("tbody tr"))
      [...row.cells].forEach((cell, i) => (cell.dataset.column = names[i].replace(/\\[()]?/g, "")));
    const fit = () => {
      table.classList.remove("stacked");
      table.classList.toggle("stacked", table.offsetWidth > box.clientWidth + 1);
    };
    addEventListener("resize", fit);
    addEventListener("load", () => (window.MathJax?.startup?.promise ?? Promise.resolve()).then(fit));
  }
  // A figure opens at its full size. The lessons' own pictures are shown whole already.
  if (/\/derivations\/\d[^/]*$/.test(location.pathname)) return;
  for (const image of document.querySelectorAll("article img:not(a img)")) {
    const link = Object.assign(document.createElement("a"), { href: image.src, className: "enlarge" });
    image.replaceWith(link);
    link.append(image, "Enlarge");
  }
});
