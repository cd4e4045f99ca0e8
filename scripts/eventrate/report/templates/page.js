// The same page is reached through runs/<run>/ and through latest/, which is one directory higher.
if (/\/latest\/[^/]*$/.test(location.pathname)) {
  document.querySelectorAll("[data-from-latest]").forEach((link) => (link.href = link.dataset.fromLatest));
}

// For browsers whose print styles cannot expand a collapsed details element.
addEventListener("beforeprint", () => {
  const collapsed = document.querySelectorAll("details:not([open])");
  collapsed.forEach((section) => (section.open = true));
  addEventListener("afterprint", () => collapsed.forEach((section) => (section.open = false)), { once: true });
});
