"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// Strings become text nodes, so a user's text is never parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function code(text) {
  return text && element("code", "", text);
}

// Words between backticks become code.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, index) => (index % 2 ? code(part) : part)) : [text];
}

function byId(id) {
  return document.getElementById(id);
}

// For matching what is typed, in any case, however its accents are composed.
function folded(text) {
  return text.normalize("NFC").toLowerCase();
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function shape(tag, attributes) {
  return withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

function percent(fraction) {
  return `${(fraction * 100).toFixed(3)}%`;
}

function placed(node, left, right) {
  node.style.left = percent(left);
  if (right !== undefined) node.style.width = percent(right - left);
  return node;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function hasModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}

function section(title, ...children) {
  return element("section", "", element("h3", "", title), ...children);
}

function smallTable(titles, rows) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return rows.length > 0 && element("table", "", line("th", titles), ...rows.map((cells) => line("td", cells)));
}
