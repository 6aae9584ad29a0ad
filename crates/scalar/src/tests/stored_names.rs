//! A fingerprint spells a function by the first name of its entry, so a rename would rebuild users'
//! tables.

#[test]
fn no_function_has_lost_its_stored_name() {
    let (known, current): (Vec<_>, _) =
        (include_str!("stored_names.txt").lines().collect(), crate::functions::stored_names());
    assert_eq!(
        known, current,
        "add a new function to stored_names.txt, and give an old one back its first name"
    );
}
