// Redrawing in place. Elements that stay keep the focus and the finger, and images do not flicker.

function morphChildren(old, fresh) {
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, i) => {
    if (!olds[i]) old.append(node);
    else if (olds[i].nodeName !== node.nodeName) olds[i].replaceWith(node);
    else if (!olds[i].isEqualNode(node)) morphNode(olds[i], node);
  });
  for (const extra of olds.slice(news.length)) extra.remove();
}

function morphNode(old, fresh) {
  if (!old.attributes) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.localName === "input") old.value = fresh.value;
  morphChildren(old, fresh);
}

export function morph(element, markup) {
  const fresh = element.cloneNode(false);
  fresh.innerHTML = markup;
  morphChildren(element, fresh);
}
