//! Drives the language server over its protocol.

mod assist;
mod diagnostics;
mod editor;
mod projects;
mod protocol;
mod safety;

use editor::Editor;
use plimsoll_test_support::{Scratch, optional_program};

const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, maximum: 10, description: How many parts it has.}
                finish:
                  type: object
                  properties:
                    colour: {type: string, enum: [red, green], description: The colour of the paint.}
                    coats: {type: integer}
";

const TEMPLATE: &str = "\
apiVersion: example.com/v1
kind: Widget
metadata:
  name: {{ .Release.Name }}
spec:
  size: {{ .Values.size }}
  finish:
    {{- toYaml .Values.finish | nindent 4 }}
";

/// With a chart in `chart/`, whose values go into a custom resource.
fn with_chart() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("chart/Chart.yaml", "{apiVersion: v2, name: widget, version: 1.0.0}");
    scratch.write("chart/values.yaml", "finish: {}\n# Bigger is slower.\nsize: 3\n");
    scratch.write("chart/crds/widget.yaml", CRD).write("chart/templates/widget.yaml", TEMPLATE);
    scratch
}

fn project(rest: &str) -> String {
    format!("apiVersion: plimsoll/v1\nkind: Project\nname: shop\n{rest}")
}

/// It runs the set-up that the guide gives.
#[test]
fn neovim_shows_a_diagnostic_and_a_completion() {
    let Some(nvim) = optional_program("nvim") else { return };
    let guide = std::fs::read_to_string(plimsoll_test_support::repository("docs/guides/editors.md")).unwrap();
    let setup = guide.split("```lua\n").nth(1).unwrap().split("```").next().unwrap();
    let scratch = with_chart();
    scratch.write("chart/values-prod.yaml", "size: 3\n").write("init.lua", setup);
    scratch.write(
        "drive.lua",
        r#"
        vim.cmd.edit('chart/values-prod.yaml')
        vim.api.nvim_buf_set_lines(0, 0, -1, false, { 'finish: {"😀": 1, colour: gren}' })
        local function enum() return vim.iter(vim.diagnostic.get(0)):find(function(it) return it.code == 'enum' end) end
        assert(vim.wait(120000, enum))
        local found = enum()
        io.write(vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1], '\n')

        vim.api.nvim_buf_set_lines(0, 0, -1, false, { 'finish:', '  colo' })
        vim.api.nvim_win_set_cursor(0, { 2, 5 })
        local params = vim.lsp.util.make_position_params(0, 'utf-16')
        for _, answer in pairs(vim.lsp.buf_request_sync(0, 'textDocument/completion', params, 120000)) do
          local item = vim.iter(answer.result):find(function(it) return it.label == 'colour' end)
          vim.lsp.util.apply_text_edits({ item.textEdit }, vim.api.nvim_get_current_buf(), 'utf-16')
        end
        io.write(vim.fn.getline(2), '\n')
        vim.cmd('qall!')
        "#,
    );
    let plimsoll = std::path::PathBuf::from(std::env::var_os("CARGO_BIN_EXE_plimsoll").unwrap());
    let run = scratch.run(&nvim, "--headless -n -i NONE -u init.lua -l drive.lua").with_program(&plimsoll);
    assert_eq!(run.ok().stdout, "gren\n  colour: \n");
}

#[test]
fn the_guides_comment_names_a_package() {
    let guide = std::fs::read_to_string(plimsoll_test_support::repository("docs/guides/editors.md")).unwrap();
    let comment = guide.lines().find(|line| line.starts_with("# plimsoll: ")).unwrap();
    let scratch = with_chart();
    scratch.write("env/prod.yaml", "");
    let mut editor = Editor::start(&scratch);
    assert_eq!(editor.check("env/prod.yaml", &format!("{comment}\nsize: 11\n")), ["error bounds `11`"]);
}
