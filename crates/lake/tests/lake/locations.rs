use std::path::Path;

use atoll_lake::Location;

use crate::support::*;

#[tokio::test]
async fn a_disk_and_a_store_behave_alike() {
    let (_folder, disk) = on_disk();
    for root in [disk, in_memory()] {
        let folder = root.join("a b%");
        assert!(folder.children().await.unwrap().is_empty());
        assert_eq!(folder.read("x").await.unwrap(), None);
        assert!(folder.create("x", "first".into()).await.unwrap());
        assert!(!folder.create("x", "second".into()).await.unwrap());
        assert_eq!(folder.read("x").await.unwrap().unwrap(), "first");
        assert!(folder.join("inner").create("y", "".into()).await.unwrap());
        assert_eq!(folder.children().await.unwrap(), ["inner", "x"]);
        assert_eq!(root.children().await.unwrap(), ["a b%"]);
        let files = folder.files().await.unwrap();
        assert_eq!(
            files.iter().map(|file| (&*file.path, file.size)).collect::<Vec<_>>(),
            [("inner/y", 0), ("x", 5)]
        );
        assert_eq!(files[1].location.files().await.unwrap()[0].location, folder.join("x"));
        assert!(folder.join("nothing").files().await.unwrap().is_empty());

        folder.remove("x").await.unwrap();
        folder.remove("x").await.unwrap();
        assert_eq!(folder.children().await.unwrap(), ["inner"]);
        folder.remove_all().await.unwrap();
        assert!(root.children().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_name_cannot_leave_its_folder() {
    let (_folder, disk) = on_disk();
    for root in [disk, in_memory()] {
        let hostile = ["..", ".", "", "../up", "a/b", "\0"];
        for name in hostile {
            assert!(root.join("inside").join(name).create("x", "".into()).await.unwrap());
        }
        assert_eq!(root.children().await.unwrap(), ["inside"]);
        assert_eq!(root.join("inside").children().await.unwrap().len(), hostile.len());
    }
}

#[test]
fn paths_and_file_urls_name_the_same_folder() {
    let parse = |text| Location::parse(text, Path::new("/project")).unwrap();
    for text in
        ["./my lake/", "/project/my lake", "file:///project/my%20lake", "file:/project/my%20lake"]
    {
        assert_eq!(parse(text), parse("my lake"));
    }
}

#[test]
fn a_url_with_a_secret_is_refused_and_not_repeated() {
    for text in ["s3://key:hunter2@bucket/t", "az://container/t?sig=hunter2"] {
        let message = Location::parse(text, Path::new("/")).unwrap_err().to_string();
        assert!(message.contains("environment") && !message.contains("hunter2"), "{message}");
    }
    assert!(
        Location::parse("ftp://host/t", Path::new("/")).unwrap_err().to_string().contains("`ftp`")
    );
}
