// Light, dark, or as the system has it.

export const theme = () => localStorage.getItem("theme") ?? "system";

export function applyTheme(choice) {
  if (choice) localStorage.setItem("theme", choice);
  document.documentElement.dataset.theme = theme();
}
