const body = document.querySelector("#group-table tbody");
const headings = [...document.querySelectorAll("#group-table th")];
const rows = [...body.rows];

function parseCellValue(row, column) {
  const text = row.cells[column].textContent.replaceAll(",", "").replace("−", "-");
  const number = parseFloat(text.replace("over 99", "100").replace("under 1", "0"));
  return Number.isNaN(number) ? -Number.MAX_VALUE : number;
}

headings.forEach((heading, column) => {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const collator = new Intl.Collator(undefined, { numeric: true });
    const compareNames = (a, b) => collator.compare(a.cells[0].textContent, b.cells[0].textContent);
    rows.sort((a, b) => sign * (column ? parseCellValue(a, column) - parseCellValue(b, column) : compareNames(a, b)));
    body.replaceChildren();
    rows.forEach((row) => body.append(row));
  });
});

// Unicode decomposition does not reduce these letters to ASCII.
const ASCII_EQUIVALENTS = { ø: "o", ł: "l", đ: "d", ð: "d", ß: "ss", æ: "ae", œ: "oe", ı: "i", þ: "th" };

function normalizeName(text) {
  const unaccented = text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented.replace(/./gu, (letter) => ASCII_EQUIVALENTS[letter] ?? letter).trim();
}

const searchBox = document.querySelector("#group-search");
const matchStatus = document.createElement("span");
matchStatus.role = "status";
searchBox.after(matchStatus);
searchBox.addEventListener("input", () => {
  const query = normalizeName(searchBox.value);
  rows.forEach((row) => (row.hidden = !normalizeName(row.cells[0].textContent).includes(query)));
  const matchCount = rows.filter((row) => !row.hidden).length;
  matchStatus.textContent = !query ? "" : matchCount ? `${matchCount} of ${rows.length}` : "No group matches.";
});
