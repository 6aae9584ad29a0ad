//! The web page. Its files hold nothing of the project, so they need no token.

use axum::Router;
use axum::routing::get;

use super::{SVG, typed};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/page/icon.svg", SVG, include_str!("../../page/icon.svg")),
    ("/page/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/page/api.js", SCRIPT, include_str!("../../page/api.js")),
    ("/page/dom.js", SCRIPT, include_str!("../../page/dom.js")),
    ("/page/query.js", SCRIPT, include_str!("../../page/query.js")),
    ("/page/chart.js", SCRIPT, include_str!("../../page/chart.js")),
    ("/page/model.js", SCRIPT, include_str!("../../page/model.js")),
    ("/page/units.js", SCRIPT, include_str!("../../page/units.js")),
    ("/page/project.js", SCRIPT, include_str!("../../page/project.js")),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let add = |router: Router<S>, (path, kind, text)| {
        router.route(path, get(async move || typed(kind, text)))
    };
    FILES.into_iter().fold(Router::new(), add)
}
