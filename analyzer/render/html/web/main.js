import { element, hideTip, replace } from "./dom.js";
import { reportPage } from "./report.js";
import { studyPage } from "./study.js";
import { startTheme } from "./theme.js";

function drawPage() {
  const data = JSON.parse(document.getElementById("data").textContent);
  startTheme();
  const { title, parts } = data.page === "study" ? studyPage(data) : reportPage(data);
  document.title = `${title} · gpuprof`;
  replace(document.getElementById("main"), parts);
  replace(document.getElementById("contents"), [...document.querySelectorAll("section")].map(part =>
    element("a", { href: `#${part.id}` }, part.dataset.title)));
  replace(document.getElementById("footer"), `Written by gpuprof ${data.version}`);
  document.addEventListener("scroll", hideTip, true);
}

drawPage();
