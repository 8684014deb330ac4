// The bar at the top: where the user is, the profile, the theme, and who is signed in.

import { forgetToken, hasToken } from "../api.js";
import { caller, may } from "../caller.js";
import { h } from "../dom.js";
import { currentPlace, link } from "../place.js";
import { badge, button, field, pairs, select } from "./controls.js";
import { ask } from "./dialogs.js";

const TABS = {
  search: "Search",
  teach: "Teach",
  models: "Models",
  quality: "Quality",
  cases: "Cases",
};
const NEW_PROFILE = "+";

export const NAME_RULE = {
  required: true,
  pattern: "[A-Za-z0-9][A-Za-z0-9_\\-]{0,127}",
  title: "Letters, digits, _ and -, starting with a letter or digit",
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

export function header({ name, view, parameters }, base) {
  const profile = parameters.get("profile") ?? "";
  const current = view in TABS ? view : "cases";
  const tabs = Object.entries(TABS)
    .filter(([tab]) => tab !== "teach" || may("NextQuestion"))
    .map(([tab, text]) =>
      h(
        "a",
        { href: link(name, tab, { profile }), "aria-current": tab === current && "page" },
        text,
      ),
    );
  const icon = h("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 });
  return h(
    "header",
    { id: "top" },
    h(
      "a.brand",
      { href: "#/", title: "All case bases", "aria-label": "Likewise" },
      icon,
      h("span", {}, "Likewise"),
    ),
    name && [h("span.crumb", {}, name), h("nav", { "aria-label": "Views" }, tabs)],
    h(
      "div.row.tools",
      {},
      base && profileSwitch(base),
      caller.name && h("span.caller.name", {}, caller.name, " ", badge(caller.role)),
      hasToken() && button("button.quiet", "Sign out", signOut),
      button("button.quiet.theme", "", switchTheme, {
        "aria-label": "Switch between light and dark",
        title: "Light or dark",
      }),
    ),
  );
}

function profileSwitch(base) {
  const current = base.profile || "default";
  const names = new Set([...base.profiles.map((profile) => profile.name), current]);
  const choices = pairs([...names]);
  if (may("Feedback")) choices.push([NEW_PROFILE, "New profile…"]);
  const onchange = async ({ target }) => {
    const chosen = target.value === NEW_PROFILE ? await askForName() : target.value;
    target.value = current;
    if (!chosen) return;
    const { name, view, parameters } = currentPlace();
    const profile = chosen === "default" ? "" : chosen;
    location.hash = link(name, view, { ...Object.fromEntries(parameters), profile });
  };
  const control = select(choices, current, { onchange, "aria-label": "Profile" });
  return h("label.inline", {}, h("span.muted", {}, "Profile"), control);
}

async function askForName() {
  const explanation =
    "A profile has its own answers and models, for an audience that sees similarity its own " +
    "way. It starts from the default profile's model, and exists from its first answer on.";
  const content = [
    h("p.muted", {}, explanation),
    field("Name", h("input", { name: "name", ...NAME_RULE })),
  ];
  return (await ask("New profile", "Switch to it", content))?.name;
}

function signOut() {
  forgetToken();
  location.reload();
}

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  root.dataset.theme = other === usual ? "" : other;
  localStorage.setItem("theme", root.dataset.theme);
}
