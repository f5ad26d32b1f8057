const [words, kind, tag, unfold, count] = ["words", "kind", "tag", "unfold", "count"].map((id) => document.getElementById(id));
const cases = [...document.querySelectorAll(".case")];
const texts = new Map();
const textOf = (each) => texts.get(each) ?? texts.set(each, each.textContent.toLowerCase()).get(each);

function filter() {
  const wanted = words.value.toLowerCase();
  for (const each of cases) {
    const fitsKind = !kind.value || each.dataset.kinds.split(" ").includes(kind.value);
    const fitsTag = !tag.value || JSON.parse(each.dataset.tags).includes(tag.value);
    each.hidden = !(fitsKind && fitsTag && (!wanted || textOf(each).includes(wanted)));
  }
  count.value = `${cases.filter((each) => !each.hidden).length} of ${cases.length}`;
}

for (const control of [words, kind, tag]) control.addEventListener("input", filter);
unfold.addEventListener("input", () => cases.forEach((each) => (each.open = unfold.checked)));
words.value = decodeURIComponent(location.hash.slice(1));
filter();
