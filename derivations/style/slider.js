// Show the frame that each slider chooses. sliders.py draws the frames and writes the markup.
for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const frames = [...slider.querySelectorAll(".frames img")];
  const show = () => {
    const chosen = frames[input.valueAsNumber];
    for (const frame of frames) frame.style.visibility = frame === chosen ? "visible" : "hidden";
    slider.querySelector("output").value = chosen.dataset.value;
    input.setAttribute("aria-valuetext", chosen.dataset.value);
  };
  input.addEventListener("input", show);
  show();
  slider.querySelector(".still").hidden = true;
  slider.querySelector(".live").hidden = false;
}
