//! What a release archive holds beside the binary.

use crate::support::Home;

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let home = Home::default();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(home.stdout(&["completions", shell]).contains("no-service"), "{shell}");
    }
    assert!(home.stdout(&["man"]).contains(".TH spanknsave 1"));

    home.stdout(&["man", "--out", "pages"]);
    assert!(std::fs::read_to_string(home.path().join("pages/spanknsave-setup.1")).unwrap().contains("undo"));
}
