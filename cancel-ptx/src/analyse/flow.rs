//! Control flow: predecessors, an order of the blocks, and dominators.

use std::collections::BTreeSet;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;

use crate::ir::{BlockId, Function};

pub type Graph = DiGraph<(), ()>;

pub fn node(block: BlockId) -> NodeIndex {
    NodeIndex::new(block.index())
}

pub fn block(node: NodeIndex) -> BlockId {
    BlockId::new(node.index())
}

/// A graph with so many nodes, and these edges between the nodes of these numbers.
pub fn graph(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Graph {
    let mut graph = Graph::with_capacity(nodes, 2 * nodes);
    for _ in 0..nodes {
        graph.add_node(());
    }
    graph.extend_with_edges(edges.into_iter().map(|(from, to)| (from as u32, to as u32)));
    graph
}

/// The strongly connected components that have a cycle.
pub fn cycles(graph: &Graph) -> impl Iterator<Item = Vec<NodeIndex>> {
    let components = petgraph::algo::kosaraju_scc(graph).into_iter();
    components.filter(|nodes| nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]))
}

/// Marks what can be reached from `starts`, which are marked too.
pub fn reach<Next: IntoIterator<Item = BlockId>>(
    marked: &mut [bool],
    starts: impl IntoIterator<Item = BlockId>,
    mut next: impl FnMut(BlockId) -> Next,
) {
    let mut pending = Vec::from_iter(starts);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut marked[block.index()], true) {
            pending.extend(next(block));
        }
    }
}

/// As [`reach`], for a few blocks of a function that may have many. They come in their order.
pub fn reachable<Next: IntoIterator<Item = BlockId>>(
    starts: impl IntoIterator<Item = BlockId>,
    mut next: impl FnMut(BlockId) -> Next,
) -> Vec<BlockId> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(next(block));
        }
    }
    reached.into_iter().collect()
}

/// Of a function in which every block can be reached.
pub struct Flow {
    /// Reverse postorder: a block comes before its successors, except where a cycle closes.
    pub order: Vec<BlockId>,
    nodes: Vec<Node>,
    graph: Graph,
}

#[derive(Clone, Default)]
struct Node {
    predecessors: Vec<BlockId>,
    /// Its place in `order`.
    rank: usize,
    dominator: Option<BlockId>,
    /// In a preorder of the dominator tree: its number, and how many blocks it dominates.
    preorder: usize,
    dominated: usize,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let mut nodes = vec![Node::default(); function.len()];
        let mut edges = Vec::new();
        for from in function.ids() {
            for to in function[from].end.successors() {
                let predecessors = &mut nodes[to.index()].predecessors;
                if predecessors.last() != Some(&from) {
                    predecessors.push(from);
                    edges.push((from.index(), to.index()));
                }
            }
        }
        let graph = graph(function.len(), edges);
        let mut postorder = DfsPostOrder::new(&graph, node(BlockId::ENTRY));
        let mut order = Vec::from_iter(std::iter::from_fn(|| postorder.next(&graph).map(block)));
        let dominators = simple_fast(&graph, node(BlockId::ENTRY));
        for &at in &order {
            let dominator = dominators.immediate_dominator(node(at)).map(block);
            nodes[at.index()].dominator = dominator;
            nodes[at.index()].dominated += 1;
            if let Some(dominator) = dominator {
                nodes[dominator.index()].dominated += nodes[at.index()].dominated;
            }
        }
        order.reverse();
        let mut next_child = vec![1; nodes.len()];
        for (rank, &at) in order.iter().enumerate() {
            nodes[at.index()].rank = rank;
            if let Some(dominator) = nodes[at.index()].dominator {
                let preorder = next_child[dominator.index()];
                next_child[dominator.index()] += nodes[at.index()].dominated;
                next_child[at.index()] = preorder + 1;
                nodes[at.index()].preorder = preorder;
            }
        }
        Self {
            order,
            nodes,
            graph,
        }
    }

    /// The strongly connected components that have a cycle, once the `excluded` blocks are taken out.
    pub fn cycles(&self, excluded: impl Fn(BlockId) -> bool) -> Vec<Vec<BlockId>> {
        let mut graph = self.graph.clone();
        graph.retain_edges(|graph, edge| {
            graph
                .edge_endpoints(edge)
                .is_some_and(|(from, _)| !excluded(block(from)))
        });
        cycles(&graph)
            .map(|nodes| nodes.into_iter().map(block).collect())
            .collect()
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block.index()].predecessors
    }

    pub fn rank(&self, block: BlockId) -> usize {
        self.nodes[block.index()].rank
    }

    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block.index()].dominator
    }

    /// A block's number is greater than those of its dominators.
    pub fn preorder(&self, block: BlockId) -> usize {
        self.nodes[block.index()].preorder
    }

    /// Whether every path to `block` passes `by`. A block dominates itself.
    pub fn dominates(&self, by: BlockId, block: BlockId) -> bool {
        let by = &self.nodes[by.index()];
        (by.preorder..by.preorder + by.dominated).contains(&self.preorder(block))
    }

    /// Whether the edge closes a cycle. Every cycle has such an edge.
    pub fn retreats(&self, from: BlockId, to: BlockId) -> bool {
        self.rank(to) <= self.rank(from)
    }

    /// The edges that close a cycle which has more than one way in.
    pub fn irreducible_edges(&self) -> Vec<(BlockId, BlockId)> {
        let edges = self
            .order
            .iter()
            .flat_map(|&to| self.predecessors(to).iter().map(move |&from| (from, to)));
        Vec::from_iter(
            edges.filter(|&(from, to)| self.retreats(from, to) && !self.dominates(to, from)),
        )
    }
}
