// Starts irval's language server and debug adapter. A manifest alone could not take the program's path from a setting.
const execFile = require("node:util").promisify(require("node:child_process").execFile);
const vscode = require("vscode");

let client;
let wasStarted = false;

// VS Code says little when a program fails to start, so try it first.
async function findProgram(folder) {
  const program = vscode.workspace.getConfiguration("irval", folder).get("path");
  const options = { cwd: folder?.fsPath };
  await execFile(program, ["--version"], options).catch((error) => {
    throw new Error(`Cannot run ${program}: put its absolute path in the setting irval.path. (${error.message})`);
  });
  return { program, options };
}

async function createDebugAdapterDescriptor(session) {
  const { program, options } = await findProgram(session.workspaceFolder?.uri);
  return new vscode.DebugAdapterExecutable(program, ["dap"], options);
}

async function startLanguageServer() {
  const { LanguageClient } = require("vscode-languageclient/node"); // Debugging works without it.
  const { program, options } = await findProgram(vscode.workspace.workspaceFolders?.[0].uri);
  const args = ["lsp", ...vscode.workspace.getConfiguration("irval").get("checkOptions")];
  client = new LanguageClient("irval", { command: program, args, options }, { documentSelector: ["nir"] });
  await client.start();
}

function serveIfNir(document) {
  if (document.languageId === "nir" && !wasStarted) {
    wasStarted = true;
    startLanguageServer().catch((error) => vscode.window.showErrorMessage(`irval lsp: ${error.message}`));
  }
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugAdapterDescriptorFactory("irval", { createDebugAdapterDescriptor }),
    vscode.workspace.onDidOpenTextDocument(serveIfNir),
  );
  vscode.workspace.textDocuments.forEach(serveIfNir);
};

exports.deactivate = () => client?.stop();
