import { render } from "preact";
import { App } from "./app.tsx";
import { ignoreRepeats } from "./ui/repeats.ts";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/pages.css";
import "./styles/session.css";

ignoreRepeats();
const root = document.getElementById("console");
if (root) render(<App />, root);
