// Ranks pages by BM25, and shows each one's best section. SECTIONS comes from forms/search.py,
// and Stemmer and stopwords from Sphinx.
(() => {
  // Each line's phrases find one another.
  const SYNONYMS = `
    leave one out, leaving one out, cross validation, loo, loocv
    elbo, evidence lower bound, evidence bound, bayes objective, variational free energy
    variational inference, variational bayes, bayes objective
    evidence, marginal likelihood
    regularisation, regulariser, weight decay, l2 penalty
    step size, learning rate
    kl, kl divergence, kullback leibler, relative entropy
    fisher matrix, fisher information
    expectation parameter, mean parameter, moment parameter
    log partition, log normaliser, cumulant function
    mean field, diagonal gaussian
    gaussian, normal distribution
    minibatch, mini batch
    backpropagation, backprop, back propagation
    continual learning, learning continually, lifelong learning, catastrophic forgetting
    federated, partitioned
    em, expectation maximisation
    hmm, hidden markov, forward backward
    sgd, stochastic gradient descent
    svm, support vector machine
    svi, stochastic variational inference
    vmp, variational message passing
    cvi, conjugate computation
    ekf, extended kalman
    sam, sharpness aware
    nes, evolution strategies
    ste, straight through
    gp, gaussian process
    ggn, gauss newton
    psis, pareto smoothed, importance sampling, importance weights
    momentum, heavy ball`;
  const WORD = /[\p{L}\p{N}]+/gu, stemmer = new Stemmer(), stems = new Map();

  // British and American spellings get one stem.
  function stem(word) {
    if (!stems.has(word)) {
      const plain = word.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase()
        .replace(/(?<=...)([iy])s(?=(e|es|ed|ers?|ing|ations?)$)/, "$1z")
        .replace(/(?<=...)our/, "or").replace(/(?<=..)tre(?=s?$)/, "ter");
      stems.set(word, stemmer.stemWord(plain));
    }
    return stems.get(word);
  }
  const key = (text) => ` ${(text.match(WORD) ?? []).map(stem).join(" ")} `;
  const count = (text, phrase) => text.split(phrase).length - 1;
  const sum = (items, f) => items.reduce((total, item) => total + f(item), 0);
  const groups = SYNONYMS.trim().split("\n").map((line) => line.split(",").map(key));

  // The query as terms, each a list of phrases: its own, and then any synonyms.
  function terms(query) {
    const words = query.match(WORD) ?? [], found = [];
    for (let start = 0, end; start < words.length; start = end) {
      for (end = words.length; ; end--) {
        const phrase = key(words.slice(start, end).join(" "));
        const same = groups.filter((group) => group.includes(phrase)).flat();
        if (!same.length && end > start + 1) continue;
        const word = words[start].toLowerCase(); // The s of a possessive says nothing.
        const idle = !same.length && words.length > 1 && (stopwords.has(word) || word === "s");
        if (!idle) found.push([...new Set([phrase, ...same])]);
        break;
      }
    }
    return found;
  }

  function rank(query) {
    const pages = [...Map.groupBy(sections, (s) => s.url + s.title).values()], needed = terms(query);
    if (!needed.length) return [];
    const all = needed.length > 1 ? [...needed, [key(query)]] : needed; // The whole phrase is a bonus.
    const hits = (text, term) => sum(term, (p) => count(text, p) * (p === term[0] ? 1 : 0.7));
    const often = (s, term) => hits(s.body, term) + 6 * hits(s.head, term) + 0.2 * hits(s.code, term);
    const length = (page) => sum(page, (s) => s.body.length);
    const usual = sum(pages, (page) => length(page) ** 2) / sum(pages, length);
    const counts = pages.map((page) => all.map((term) => sum(page, (s) => often(s, term))));
    const rarity = all.map((_, t) => Math.log(1 + pages.length / (1 + sum(counts, (c) => c[t] > 0))));
    const score = (f) => sum([...all.keys()], (t) => rarity[t] * f(t));
    return pages.flatMap((page, p) => {
      if (needed.some((_, t) => !counts[p][t])) return [];
      const damping = 2 * (0.5 + 0.5 * length(page) / usual), title = key(page[0].title);
      const total = score((t) => counts[p][t] / (counts[p][t] + damping) + 0.5 * (hits(title, all[t]) > 0));
      const fit = (s) => score((t) => Math.log1p(often(s, all[t])) + (hits(s.body, all[t]) > 0));
      const best = page.reduce((a, b) => (fit(b) > fit(a) ? b : a));
      // Lessons come first, unless the query is written as a name in code.
      const favoured = /\w[_.]\w/.test(query) ? /\/api\// : /derivations\/\d/;
      return [{ ...best, phrases: all.flat(), score: total * (favoured.test(best.url) ? 1.5 : /\/api\//.test(best.url) ? 0.5 : 1) }];
    }).sort((a, b) => b.score - a.score);
  }

  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  function snippet({ text, phrases }) {
    const words = [...text.matchAll(WORD)], marked = new Set(), p = element("p");
    for (const phrase of phrases.map((phrase) => phrase.trim().split(" ")))
      words.forEach((_, i) => {
        if (phrase.every((part, j) => words[i + j] && stem(words[i + j][0]) === part))
          phrase.forEach((_, j) => marked.add(i + j));
      });
    const start = Math.max(0, (marked.size ? Math.min(...marked) : 0) - 10);
    if (start) p.append("… ");
    words.slice(start, start + 36).forEach((word, i) => {
      const gap = text.slice(word.index + word[0].length, words[start + i + 1]?.index);
      p.append(marked.has(start + i) ? element("mark", { textContent: word[0] }) : word[0], gap);
    });
    if (start + 36 < words.length) p.append("…");
    return p;
  }

  const query = new URLSearchParams(location.search).get("q")?.trim();
  if (!query) return;
  const sections = SECTIONS.map(([url, anchor, title, heading, text, code, part]) => ({
    url, anchor, title, heading, text: `${text} ${code}`,
    head: key(`${heading} ${part}`), body: key(text), code: key(code),
  }));
  const results = rank(query);
  for (const input of document.querySelectorAll("input[name=q]")) input.value = query;
  document.getElementById("search-status").textContent = results.length
    ? `${results.length} found, best first.` : "No page has all of these words. Try fewer.";
  for (const result of results) {
    const item = document.getElementById("search-results").appendChild(element("li"));
    const textContent = [...new Set([result.title, result.heading])].join(" › ");
    item.append(element("a", { href: `${result.url}#${result.anchor}`, textContent }), snippet(result));
  }
})();
