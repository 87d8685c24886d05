// Model-written, and not reviewed by a native speaker.

import type { Messages } from "./en.js";

export const ptBR: Messages = {
  locale: "pt-BR",

  addressTitle: "Verifique seu e-mail",
  addressLead: "Digite seu endereço e enviaremos um código.",
  addressLabel: "Endereço de e-mail",
  start: "Enviar código",

  loadingTitle: "Um momento",
  loadingLead: "Buscando seu cadastro…",
  retry: "Tentar de novo",

  codeTitle: "Confira seu e-mail",
  queued: "Pedido recebido. Estamos enviando um código para",
  delayed: "Pedido recebido. Está demorando mais que o normal para chegar a",
  sent: "Enviamos um código para",
  failedTitle: "O e-mail não chegou",
  failed: "Não conseguimos entregar o código para",
  failedAdvice: "Se o endereço estiver errado, use outro. Se estiver certo, peça um novo código.",
  newestOnly: "Só o código mais recente funciona.",
  lookFor: "Procure o e-mail com este identificador.",
  codeLabel: (digits) => `Código de ${digits} dígitos`,
  confirm: "Verificar",
  resend: "Enviar novo código",
  resendIn: (time) => `Disponível em ${time}`,
  resendReady: "Você já pode pedir um novo código.",
  resent: "Novo código solicitado. Os anteriores não funcionam mais.",
  noSendsLeft: "Não podemos enviar mais códigos para este cadastro.",
  changeAddress: "Usar outro endereço",

  expiredTitle: "Esse código expirou",
  exhaustedTitle: "Muitas tentativas erradas",
  needsNewCode: "Para continuar, peça um novo código. Vamos enviá-lo para",

  verifiedTitle: "E-mail verificado",
  verifiedLead: "Você confirmou",

  endedTitle: "Vamos recomeçar",
  locked: "As tentativas ou os códigos deste cadastro acabaram. Recomece para receber um novo código.",
  over: "Este cadastro não está mais ativo. Recomece para receber um novo código.",
  used: "Este cadastro já foi verificado. Se você ainda não tem uma conta, recomece.",
  cancelled: "Este cadastro foi cancelado. Volte ao formulário para digitar seu endereço.",
  restart: "Recomeçar",

  invalidAddress: "Não podemos enviar para esse endereço. Confira a digitação ou tente outro.",
  incompleteCode: (digits) => `Digite os ${digits} dígitos do código que está no e-mail.`,
  wrongCode: "Esse código não está certo. Confira o e-mail e tente de novo.",
  oldCode: "Esse código é de um e-mail anterior. Use o do e-mail mais recente.",
  triesLeft: (tries) => (tries === 1 ? "Resta 1 tentativa." : `Restam ${tries} tentativas.`),
  limited: (when) => `Muitos códigos foram solicitados. Tente de novo ${when}.`,
  tooSoon: (when) => `Ainda não podemos enviar outro código. Tente de novo ${when}.`,
  now: "agora",
  signupPaused: "Os cadastros estão pausados no momento. Tente de novo mais tarde.",
  resendPaused: "O envio de novos códigos está pausado. Use o que você tem ou tente mais tarde.",
  notAvailable: "Não é possível se cadastrar aqui no momento. Fale com o suporte do site.",
  offline: "Não conseguimos acessar o servidor. Confira sua conexão e tente de novo.",
  unavailable: "O serviço está ocupado. Aguarde um momento e tente de novo.",
  unexpected: (reference) =>
    `Algo deu errado do nosso lado. Tente de novo ou informe esta referência ao suporte: ${reference}`,
};
