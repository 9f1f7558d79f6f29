// Finding topics by their words, labels and numbers.
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}ー";
const HAS_UNSPACED = new RegExp(`[${UNSPACED}]`, "u"), SPACE_IN_UNSPACED = new RegExp(`([${UNSPACED}]) (?=[${UNSPACED}])`, "gu");
const OPTIONAL_MARKS = /[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u093c\u200c\u200d]/g;
const VARIANT_LETTERS = { ß: "ss", ς: "σ", ı: "i", ł: "l", ø: "o", đ: "d", œ: "oe", æ: "ae", ى: "ي", ی: "ي", ک: "ك", ة: "ه" };
// How well a term fits a word, best first. The place of the word in its topic only decides between equals.
const [SAME, SAME_STEM, WITHIN, BEGINS, ABSENT] = [0, 1, 2, 3, Infinity];
const PLACES = 1000;

const remembering = (compute, known = new Map()) => (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
const folded = remembering((text) =>
  text.normalize("NFKD").toLowerCase().replace(OPTIONAL_MARKS, "").normalize("NFC")
    .replace(/./gu, (letter) => VARIANT_LETTERS[letter] ?? letter)
    .replace(/[^\p{L}\p{M}\p{N}\p{So}]+/gu, " ").trim().replace(SPACE_IN_UNSPACED, "$1"));

let lexicon; // built at the first search, so that the page opens without it
function buildLexicon() {
  const texts = DATA.topics.flatMap((topic) => [topic.label, ...topic.poles.flatMap((pole) => pole.words)]);
  const stems = new Map(DATA.stems.map((pair) => pair.map(folded)));
  return { words: new Set(texts.map(folded)), stems, allStems: new Set(stems.values()) };
}

// The page has no stemmer. A form that it does not know is taken for the longest of its stems that it begins with.
const stemOf = remembering((word) => {
  if (lexicon.stems.has(word)) return lexicon.stems.get(word);
  for (let end = word.length; end >= Math.max(3, (word.length - 1) / 2); end--) {
    // Snowball turns company into compani, and hoping into hope.
    const start = word.slice(0, end), spellings = [start, start.replace(/y$/, "i"), start.replace(/i$/, "e")];
    const stem = spellings.find((each) => lexicon.allStems.has(each));
    if (stem) return stem;
  }
  return word;
});
const stemmed = remembering((text) => text.split(" ").map(stemOf).join(" "));

function fitOf(term, text) {
  const word = folded(text), [termStem, wordStem] = DATA.stems.length ? [stemmed(term), stemmed(word)] : [term, word];
  if (word === term) return SAME;
  if (wordStem === termStem) return SAME_STEM;
  if (` ${wordStem} `.includes(` ${termStem} `)) return WITHIN;
  return (HAS_UNSPACED.test(term) ? word.includes(term) : ` ${word}`.includes(` ${term}`)) ? BEGINS : ABSENT;
}

// Lower is better, and Infinity if the topic lacks the term.
function costOf(term, number) {
  const { label, poles, members } = TOPICS[number], inLabel = fitOf(term, label);
  if (members.map(String).includes(term) || inLabel <= WITHIN) return 0;
  const costs = poles.flatMap((pole) => pole.words.map((word, place) => fitOf(term, word) * PLACES + place + 1));
  return Math.min(inLabel * PLACES, ...costs);
}

// Text without spaces is cut into the longest words that the topics have.
function segmented(term) {
  const pieces = [];
  for (let start = 0; start < term.length; ) {
    let end = term.length;
    while (end > start && !lexicon.words.has(term.slice(start, end))) end--;
    if (end > start) pieces.push(term.slice(start, end));
    start = Math.max(end, start + 1);
  }
  return pieces.length ? pieces : [term];
}

// A phrase in quotes is one term if any topic has it, and otherwise stands for its words.
function termsOf(query) {
  const isFound = (term) => EVERY_TOPIC.some((topic) => costOf(term, topic) < ABSENT);
  const wordsOf = (text) => text.split(/[\s,，、]+/).flatMap((word) => {
    const term = folded(word);
    if (!term || isFound(term)) return term;
    if (HAS_UNSPACED.test(term)) return segmented(term);
    return folded(word.replace(/['’]\p{L}*$/u, "")).split(" ");
  });
  const pieces = query.split(/["“”„«»「」]/).map((piece, i) => (i % 2 && folded(piece) && isFound(folded(piece)) ? folded(piece) : wordsOf(piece)));
  return [...new Set(pieces.flat().filter(Boolean))];
}

// The topics that have all the terms, or else any, best first. Those that have the terms as one phrase lead.
const search = remembering((query) => {
  if (!folded(query)) return { terms: [], topics: EVERY_TOPIC, isPartial: false };
  lexicon ??= buildLexicon();
  const terms = termsOf(query), whole = folded(query);
  const rated = EVERY_TOPIC.map((topic) => {
    const costs = terms.map((term) => costOf(term, topic)), found = costs.filter((cost) => cost < ABSENT).length;
    const asPhrase = Math.min(costOf(whole, topic), BEGINS * PLACES);
    return { topic, found, asPhrase, cost: costs.reduce((sum, cost) => sum + Math.min(cost, (BEGINS + 1) * PLACES), 0) };
  }).filter((each) => each.found).sort((a, b) => a.asPhrase - b.asPhrase || a.cost - b.cost);
  const full = rated.filter((each) => each.found === terms.length);
  return { terms, topics: (full.length ? full : rated).map((each) => each.topic), isPartial: !full.length && rated.length > 0 };
});
