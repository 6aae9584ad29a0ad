//! `[paths]`: where the paths that SQL was written with, such as `/Volumes/…`, lead here.

/// Prefixes, each with the path or URL that takes its place.
#[derive(Clone, Default)]
pub(crate) struct Mounts(pub(super) Vec<(String, String)>);

impl Mounts {
    /// The longest prefix counts. As in Databricks, `dbfs:/a` is another spelling of `/a`.
    pub(crate) fn resolve(&self, path: &str) -> String {
        let spellings = [Some(path), path.strip_prefix("dbfs:")].into_iter().flatten();
        let matches = spellings.flat_map(|path| {
            self.0.iter().filter_map(move |(prefix, place)| {
                let rest = path.strip_prefix(prefix.trim_end_matches('/'))?;
                (rest.is_empty() || rest.starts_with('/')).then_some((place, rest))
            })
        });
        match matches.min_by_key(|(_, rest)| rest.len()) {
            Some((place, rest)) => format!("{}{rest}", place.trim_end_matches('/')),
            None => path.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_longest_prefix_that_ends_at_a_slash() {
        let mounts = [("/Volumes/a", "a/"), ("/Volumes/a/b/", "s3://b"), ("dbfs:/", "root")];
        let mounts = Mounts(mounts.map(|(prefix, place)| (prefix.into(), place.into())).into());
        let paths = ["/Volumes/a/x", "/Volumes/a/b/x", "/Volumes/ab", "dbfs:/Volumes/a", "dbfs:/y"];
        let expected = ["a/x", "s3://b/x", "/Volumes/ab", "a", "root/y"];
        assert_eq!(paths.map(|path| mounts.resolve(path)), expected);
    }
}
