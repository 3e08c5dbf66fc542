// CodeMirror, with only what Python needs. `npm install && npm run build` renews static/codemirror.js.
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

export function editor(parent, doc, { label, onChange, onRun }) {
  const run = { key: "Shift-Enter", run: () => (onRun(), true) };
  return new EditorView({
    parent,
    doc,
    extensions: [
      pythonLanguage,
      syntaxHighlighting(classHighlighter),
      lineNumbers(),
      history(),
      bracketMatching(),
      indentOnInput(),
      indentUnit.of("    "),
      keymap.of([run, ...defaultKeymap, ...historyKeymap, indentWithTab]),
      EditorView.contentAttributes.of({ "aria-label": label }),
      EditorView.updateListener.of((u) => u.docChanged && onChange(u.state.doc.toString())),
    ],
  });
}
