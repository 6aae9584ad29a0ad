use crate::layout::{Layout, Size, lay_out};
use crate::*;

const GAP: Size = Size { x: 20.0, y: 30.0 };

/// The same numbers below each bound on every run.
fn numbers(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    }
}

fn assert_sound(sizes: &[Size], edges: &[(usize, usize)]) -> Layout {
    let layout = lay_out(sizes, edges, GAP);
    let boxes: Vec<_> = layout
        .corners
        .iter()
        .zip(sizes)
        .map(|(at, size)| (at.x, at.y, at.x + size.x, at.y + size.y))
        .collect();
    for (at, a) in boxes.iter().enumerate() {
        assert!(
            a.0 > -0.01 && a.1 > -0.01 && a.2 < layout.size.x + 0.01 && a.3 < layout.size.y + 0.01
        );
        assert!(
            boxes[..at].iter().all(|b| a.2 <= b.0 || b.2 <= a.0 || a.3 <= b.1 || b.3 <= a.1),
            "two nodes overlap"
        );
    }
    for (route, (from, to)) in layout.routes.iter().zip(edges) {
        for (end, (left, top, right, bottom)) in
            [(route[0], boxes[*from]), (route[route.len() - 1], boxes[*to])]
        {
            assert!(
                (left..=right).contains(&end.x) && [top, bottom].contains(&end.y),
                "an edge misses its node"
            );
        }
    }
    layout
}

#[test]
fn nodes_never_overlap_and_edges_join_them() {
    for seed in 0..200 {
        let mut below = numbers(seed);
        let count = 1 + below(40);
        let sizes: Vec<_> = (0..count)
            .map(|_| Size { x: (20 + below(200)) as f64, y: (20 + below(90)) as f64 })
            .collect();
        let mut edges: Vec<_> =
            (0..below(80)).map(|_| (below(count), below(count))).filter(|(a, b)| a != b).collect();
        assert_sound(&sizes, &edges);

        edges.retain(|(from, to)| from < to);
        let Layout { corners, .. } = assert_sound(&sizes, &edges);
        assert!(
            edges.iter().all(|(from, to)| corners[*from].y < corners[*to].y),
            "an edge points up"
        );
    }
}

#[test]
fn a_tree_keeps_the_order_of_its_branches() {
    let sizes = [Size { x: 50.0, y: 20.0 }; 6];
    let outwards = [(0, 3), (0, 1), (0, 2), (1, 5), (1, 4)];
    for edges in [outwards, outwards.map(|(from, to)| (to, from))] {
        let x =
            assert_sound(&sizes, &edges).corners.iter().map(|corner| corner.x).collect::<Vec<_>>();
        assert!(x[3] < x[1] && x[1] < x[2] && x[5] < x[4], "{x:?}");
    }
}

#[test]
fn a_long_chain_with_long_edges_needs_no_deep_stack() {
    let count = 5000;
    let edges: Vec<_> = (1..count).flat_map(|node| [(node - 1, node), (0, node)]).collect();
    let draw = move || lay_out(&vec![Size { x: 50.0, y: 20.0 }; count], &edges, GAP).routes.len();
    let routes =
        std::thread::Builder::new().stack_size(64 << 10).spawn(draw).unwrap().join().unwrap();
    assert_eq!(routes, 2 * (count - 1));
}

#[test]
fn text_stays_text() {
    let hostile = "<script>\"a\" & \\N\u{0}\n";
    let mut graph = Graph::new(hostile, Direction::LeftToRight);
    graph.node(Kind::Bad, hostile, [hostile]);
    let graphs = [graph];
    assert_eq!(svg(&graphs).matches("&lt;script&gt;&quot;a&quot; &amp; \\N\u{fffd}").count(), 4);
    assert_eq!(dot(&graphs).matches("<script>\\\"a\\\" &amp; \\\\N\u{fffd}").count(), 3);
}

#[test]
fn long_text_is_wrapped_and_cut() {
    let lines = text::fitted(["word ".repeat(12), "字".repeat(500)], 5);
    assert_eq!(lines[..2], ["word ".repeat(9).trim_end(), "  word word word"]);
    assert!(lines.iter().all(|line| text::cells(line) <= 44) && lines[4..] == ["…"]);
}
