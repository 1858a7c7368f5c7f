// On a phone the sidebar is one row, which may have the current page past its end.
document.querySelector(".sidebar [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
