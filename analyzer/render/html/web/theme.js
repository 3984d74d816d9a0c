// Follows the system's light or dark setting, until the reader presses the button.

const themeListeners = [];
const knownValues = new Map();

// The value of one of theme.css's variables.
export function themed(name) {
  if (!knownValues.has(name)) {
    knownValues.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  }
  return knownValues.get(name);
}

export function onThemeChange(listener) {
  themeListeners.push(listener);
}

export function startTheme() {
  const root = document.documentElement;
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = isDark => {
    root.dataset.theme = isDark ? "dark" : "light";
    toggle.textContent = isDark ? "Light" : "Dark";
    knownValues.clear();
    for (const listener of themeListeners) listener();
  };
  system.addEventListener("change", () => apply(system.matches));
  toggle.addEventListener("click", () => apply(root.dataset.theme !== "dark"));
  apply(system.matches);
}
